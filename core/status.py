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
    console_url: str
    neo4j_uri: str


class Load(msgspec.Struct):
    """Of the last two minutes. Latency is that of a scoring call, inside the service."""

    payments_per_second: list[int]  # the latest whole second last
    p50_ms: float | None
    p99_ms: float | None
