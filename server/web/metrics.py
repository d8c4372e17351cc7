"""The service's state in Prometheus's text format. It is gathered at each scrape, from what is counted anyway."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from urllib.parse import urlsplit

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from ...core.clock import SECOND
from ...core.home import Home
from ...core.monitoring import KINDS, Monitoring
from ...core.status import Load, Status

MEDIA_TYPE = "text/plain; version=0.0.4"


def _gauge(name: str, help: str, value: float | Mapping[str, float | None] | None, by: str = "") -> GaugeMetricFamily:
    """What is not known has no sample."""
    family = GaugeMetricFamily(f"ringfence_{name}", help, labels=[by] if by else [])
    for label, own in value.items() if isinstance(value, Mapping) else [("", value)]:
        if own is not None:
            family.add_metric([label] if by else [], own)
    return family


def _feed_ages(home: Home) -> dict[str, float]:
    """By host, as a feed's whole address may be a secret."""
    from ...intel.taxii import known_feeds

    polled = ((feed.path(home).stat().st_mtime, urlsplit(feed.url).netloc) for feed in known_feeds(home))
    return {host: time.time() - at for at, host in sorted(polled, reverse=True)}


class _Scrape(Collector):
    def __init__(self, home: Home, status: Status, load: Load) -> None:
        self._home, self._status, self._load = home, status, load

    def collect(self) -> Iterator[GaugeMetricFamily]:
        status, load, found = self._status, self._load, Monitoring.load(self._home)
        latency = {name: ms and ms / 1000 for name, ms in (("50", load.p50_ms), ("99", load.p99_ms))}
        ages = {name: time.time() - at / SECOND for name, at in found.latest.items()}
        kinds, per_second = Counter(finding.kind for finding in found.active), load.payments_per_second
        yield _gauge("ready", "Whether an engine is answering.", status.ready)
        yield _gauge("replicas", "The engines that are answering.", status.replicas)
        yield _gauge("model_info", "The live model.", {status.model_version: 1}, "version")
        yield _gauge(
            "challenger_info", "The model in shadow.", {status.challenger: 1} if status.challenger else {}, "version"
        )
        yield _gauge("retraining", "Whether a challenger is being trained.", status.retraining is not None)
        yield _gauge("payments_per_second", "Over two minutes.", sum(per_second) / len(per_second))
        yield _gauge("latency_seconds", "Of a scoring call, over two minutes.", latency, "percentile")
        yield _gauge("degraded_ratio", "Of the last day's answers.", found.degraded_share)
        yield _gauge("awaiting_rescore", "Degraded answers that the engine has yet to score.", status.awaiting_rescore)
        yield _gauge("breaker_open", "Whether the policy's breaker is open.", status.breaker_open)
        yield _gauge("graph_lag_events", "Journaled, and not yet in Neo4j.", status.graph_lag_events)
        yield _gauge("ring_lag_events", "Not yet searched for rings, nor monitored.", status.ring_lag_events)
        yield _gauge("set_aside_events", "Refused by Neo4j or the engine.", status.set_aside_events)
        yield _gauge("problems", "As in status.", len(status.problems))
        yield _gauge("warnings", "As in status.", len(status.warnings))
        yield _gauge(
            "feed_age_seconds", "Since a TAXII feed was last polled with success.", _feed_ages(self._home), "host"
        )
        yield _gauge("input_age_seconds", "Of the latest payment, label and indicator.", ages, "input")
        yield _gauge("alert_ratio", "Of the last day's payments.", found.alert_rate)
        yield _gauge("alert_precision", "The last weeks' alerts that labels have confirmed so far.", found.precision)
        yield _gauge("score_drift", "Stability index of the last week's scores, against training.", found.score_drift)
        yield _gauge("input_drift", "Stability index of the inputs that moved most.", found.input_drift, "signal")
        yield _gauge("findings", "Those that hold now.", {kind: kinds[kind] for kind in KINDS}, "kind")


def metrics_text(home: Home, status: Status, load: Load) -> bytes:
    (registry := CollectorRegistry()).register(_Scrape(home, status, load))
    return generate_latest(registry)
