"""A scheduled retraining in a running service, through its trial to its promotion."""

import pytest
from helpers import Command, payment, wait_until

from ringfence.server.client import Client
from ringfence.sources import simulator


@pytest.mark.long
@pytest.mark.timeout(1200)
def test_a_scheduled_challenger_wins_on_late_labels_and_goes_live_by_itself(tmp_path):
    bank, cut = simulator.simulate(seed=2, customers=500, days=70), simulator.USUAL_END - 30 * 86_400
    simulator.write_folder(bank, tmp_path / "history", until=cut)
    simulator.write_folder(bank, tmp_path / "live", since=cut)
    (command := Command(tmp_path / "home"))("import", tmp_path / "history")
    try:
        assert command.start()["model_version"] == "baseline"
        with Client.for_home(command.home) as client:
            (command.home / "settings.toml").write_text('[retraining]\nevery = "30d"\neffort = 0.15\nleast_frauds = 10')
            wait_until(lambda: client.status().retraining)
            assert wait_until(lambda: client.status().challenger, 600) == "v1"

            command("score", tmp_path / "live/transactions.parquet")
            standing = wait_until(
                lambda: (now := command.json("model", "show", "v1")[0]["trial"]["standing"])["payments"] and now, 120
            )
            assert standing["matured_frauds"] == 0 and client.status().model_version == "baseline"

            command("import", tmp_path / "live/labels.parquet")
            wait_until(lambda: client.status().model_version == "v1", 180)
            assert client.score(payment("after the promotion")).model_version == "v1"
            wait_until(lambda: not client.status().challenger)
            assert not client.status().retraining and not client.status().warnings
        (card,) = command.json("model", "list")
        trial, standing = card["trial"], card["trial"]["standing"]
        assert (trial["cause"], trial["against"], trial["outcome"]) == ("schedule", "baseline", "promoted")
        assert standing["challenger_average_precision"] > standing["live_average_precision"]
    finally:
        command.stop()
