"""Monitoring, metrics and shadow scoring, through the running service."""

import requests
from helpers import payment, settled, wait_until
from prometheus_client.parser import text_string_to_metric_families

from ringfence.core.home import Home
from ringfence.core.monitoring import Monitoring
from ringfence.engine.journal import Journal
from ringfence.server.keys import Keys
from ringfence.training.succession import editing_succession, read_succession


def test_the_live_model_has_a_card_by_amount_and_nothing_to_roll_back_to(running):
    (card,) = running.json("model", "show")
    assert card["state"] == "live"
    assert sum(own["frauds"] for own in card["quality"]["amounts"].values()) == card["frauds"]
    assert "No trained model was live before v1" in running("model", "rollback", code=1).stderr


def test_a_challenger_scores_in_shadow_and_status_and_metrics_show_the_traffic(running, client):
    home = Home(running.home)
    with Journal(home) as journal:
        with editing_succession(home, journal) as succession:
            succession.begin(journal, "baseline", "test", promote_if_better=True)
        answers = client.score_batch(payment(f"watched-{n}", f"w{n}", "w-shop") for n in range(25))
        assert {answer.model_version for answer in answers} == {"v1"}
        wait_until(lambda: read_succession(home, journal).trial.standing.payments == 25)
    settled(client)
    wait_until(lambda: (days := Monitoring.load(home).days) and days[0].payments >= 25)
    status = wait_until(lambda: (now := client.status()).alert_rate is not None and now.challenger and now)
    with requests.Session() as session:
        session.trust_env, url = False, f"{status.console_url}/v1/metrics"
        assert session.get(url).status_code == 401
        text = session.get(url, headers={"authorization": f"Bearer {Keys(home).own()}"}).text
    samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    values = {(own.name.removeprefix("ringfence_"), *own.labels.values()): own.value for own in samples}
    assert values["challenger_info", "baseline"] == values["model_info", "v1"] == values["ready",] == 1
    assert values["graph_lag_events",] == 0 and values["alert_ratio",] == Monitoring.load(home).alert_rate
    assert 0 < values["input_age_seconds", "payment"] < 300 and 0 <= values["degraded_ratio",] < 1
    running("model", "shadow", "--stop")
    wait_until(lambda: client.status().challenger is None)
