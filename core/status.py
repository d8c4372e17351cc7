"""How a running service is doing."""

import msgspec


class Status(msgspec.Struct, kw_only=True):
    ready: bool
    model_version: str
    policy_version: str
    shadow: bool
    breaker_open: bool
    awaiting_rescore: int
    journal_events: int
    graph_lag_events: int
    set_aside_events: int
    ring_lag_events: int
    problems: list[str]
    warnings: list[str]
    grpc_address: str
    neo4j_uri: str
