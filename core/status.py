"""How a running service is doing."""

import msgspec


class Upkeep(msgspec.Struct, kw_only=True):
    """How the models are doing."""

    findings: list[str] = []
    alert_rate: float | None = None
    alert_precision: float | None = None
    score_drift: float | None = None
    challenger: str | None = None
    retraining: str | None = None  # its stage
    warnings: list[str] = []


class Status(msgspec.Struct, kw_only=True):
    ready: bool
    replicas: int
    model_version: str
    policy_version: str
    shadow: bool
    breaker_open: bool
    awaiting_rescore: int
    journal_events: int
    graph_lag_events: int
    set_aside_events: int
    ring_lag_events: int
    alert_rate: float | None
    alert_precision: float | None
    score_drift: float | None
    challenger: str | None
    retraining: str | None
    findings: list[str]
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
