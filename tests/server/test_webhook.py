import pytest
import standardwebhooks
from helpers import pay

from ringfence.core.decision import Components, Decision, Reason
from ringfence.core.errors import InvalidInput
from ringfence.core.home import Home
from ringfence.engine.journal import Entry, Journal
from ringfence.server.webhook import Pusher, Webhook


def decide(home, id, score, action):
    fields = {"components": Components(), "reasons": [Reason("c", "a reason", 1)], "model_version": "v1"}
    decision = Decision(id=id, score=score, action=action, called_for=action, **fields)
    with Journal(home) as journal:
        journal.append([Entry(journal.head() + 1, pay("secret-payer", "b", 5, 0, id), decision)])


def test_alerts_are_signed_retried_in_order_and_outlive_a_restart(tmp_path, pager):
    decide(home := Home(tmp_path), "before", 99, "review")
    verifier = standardwebhooks.Webhook(Webhook.set(home, pager.url, 90, "https://console.example").secret)
    hostile = "<!channel> @all [x](https://evil.example)"
    for decided in (("mild", 50, "review"), ("passed", 99, "step_up"), (hostile, 95, "review"), ("listed", 0, "block")):
        decide(home, *decided)
    pager.statuses += [503, 302, 200, 500]
    pusher = Pusher(home)
    assert [pusher.work() for _ in range(3)] == [1, 2, 1] and "answered 500" in pusher.problem
    (restarted := Pusher(home)).work()
    restarted.work()
    messages = [verifier.verify(body, headers) for headers, body in pager.received]
    assert [message["id"] for message in messages] == [hostile] * 3 + ["listed"] * 2 and restarted.problem is None
    assert len({headers["webhook-id"] for headers, _ in pager.received}) == 2
    assert not any(text in messages[0]["text"] for text in ("<!", "@all", "](", "https://evil"))
    assert "secret-payer" not in str(messages) and messages[-1]["text"].endswith(
        " https://console.example/queue?q=listed"
    )


def test_a_message_that_is_never_taken_does_not_hold_up_the_next(tmp_path, pager):
    Webhook.set(home := Home(tmp_path), pager.url, 0, "")
    decide(home, "refused", 9, "review")
    decide(home, "next", 9, "review")
    pager.statuses += [400] * 3
    pusher = Pusher(home)
    for _ in range(3):
        pusher.work()
    assert len(pager.received) == 4 and b'"next"' in pager.received[-1][1]
    with pytest.raises(InvalidInput, match="https"):
        Webhook.set(home, "http://pager.example/", 0, "")
