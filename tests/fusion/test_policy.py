import random
from datetime import UTC, datetime

import numpy as np
import pytest
from helpers import indicator, judged, label, log_in, pay
from msgspec.structs import replace

from ringfence.core.clock import to_micros
from ringfence.core.decision import ACTIONS
from ringfence.core.errors import InvalidInput
from ringfence.core.events import ListEdit
from ringfence.core.rows import word_code
from ringfence.engine.answers import Answerer
from ringfence.engine.engine import Engine
from ringfence.engine.panel import Scores
from ringfence.engine.policies import checked_policy, read_policy
from ringfence.engine.turn import degraded_decision
from ringfence.fusion.lists import Lists
from ringfence.fusion.policy import Policy, starter_text
from ringfence.fusion.referee import Referee


def policy(text):
    return checked_policy(f"format = 1\n{text}")


def rule(when, action="review", name="r", more=""):
    return f'[[rule]]\nname = "{name}"\naction = "{action}"\nwhen = {{ {when} }}\n{more}\n'


def decide(referee, event, by_model="allow"):
    """`by_model` is None for a degraded answer."""
    decision, prospect = degraded_decision("v1"), referee.prospect(event)
    decision.degraded, decision.action = by_model is None, by_model or "allow"
    matched = [at for at, test in enumerate(referee.policy.tests) if prospect.fits[at] and not test.of_signals]
    referee.decide(decision, event, prospect, matched)
    return decision


def test_the_starter_file_spells_out_the_defaults_and_its_examples_are_valid(tmp_path):
    assert replace(checked_policy(starter_text()), channel={}) == Policy()
    assert checked_policy(starter_text()).for_channel("any") == Policy().for_channel(None)
    examples = checked_policy(starter_text().replace("\n# ", "\n").replace("\n#\n", "\n"))
    assert examples.rule[0].name == "large_first_payment" and examples.for_channel("INSTANT").fail == "closed"
    (windows := tmp_path / "policy.toml").write_bytes(starter_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_policy(windows) == starter_text()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("shadwo = true", "unknown field `shadwo`"),
        ("budget.review = 0.2", "not a percentage"),
        ('budget = { review = "60%", step_up = "60%" }', "more than 100%"),
        ("weights.graph = -1", "weights.graph"),
        ("weights.graph = nan", "weights.graph"),
        ('channel.card.review = "block"', "needs model_may_block"),
        ('model_may_block = true\nbudget.block = "6%"', "always be open"),
        ('switched_off = ["nothing"]', "takes confirmed_payee"),
        ("shadow = yes", "line 2"),
        (rule("amount = { above = 5 }"), "needs a currency"),
        (rule('currency = "EURO"'), "ISO 4217"),
        (rule("payee = 7"), "text in quotes"),
        (rule("payer_fan_out = 3"), "Did you mean payer_fan_out_day"),
        (rule("payer_age = { below = 7 }"), "a duration such as"),
        (rule("probability = { above = 90 }"), "from 0 to 1"),
        (rule("score = { over = 3 }"), "at_least"),
        (rule("score = \"__import__('os')\""), "takes a number"),
        (rule('ip = "10.0.0.0/99"'), "10.0.0.0/99"),
        (rule('payee = "4111111111111111"'), "card number"),
        (rule('payee = "a"') * 2, "already a rule named"),
        (rule('payee = "a"', more='until = "soon"'), "ISO 8601"),
        (rule(""), "rule\\[0\\].when"),
    ],
)
def test_a_wrong_policy_names_its_fault(text, message):
    with pytest.raises(InvalidInput, match=message):
        policy(text)


def test_a_mangled_policy_is_valid_or_refused_and_never_crashes():
    text, draw, refused = starter_text().replace("\n# ", "\n"), random.Random(0), 0
    values = ["1", "-1", "[]", "{}", '""', "true", "2027-01-01", "12:00:00", "inf", "[[1]]", "{ not = 1 }", '"7d"']
    for _ in range(600):
        cut = draw.choice([at for at in range(len(text)) if text[at : at + 2] == "= "]) + 2
        end = min(text.index(mark, cut) for mark in ("\n", ", ") if mark in text[cut:])
        try:
            referee = Referee(checked_policy(text[:cut] + draw.choice(values) + text[end:]), Lists())
            assert decide(referee, pay("a", "b", 5, 0, currency="EUR")).action in ACTIONS
        except InvalidInput:
            refused += 1
    assert 300 < refused < 600
    with pytest.raises(InvalidInput, match="format = 1"):
        checked_policy("")


@pytest.mark.parametrize(
    ("when", "hit", "miss"),
    [
        ('currency = "eur", amount = { above = 0.3 }', {"amount_minor": 31}, {"amount_minor": 30}),
        ('currency = "JPY", amount = 500', {"currency": "JPY", "amount_minor": 500}, {"amount_minor": 50_000}),
        ('currency = "", amount = 0', {"currency": None, "amount_minor": 0}, {"amount_minor": 0}),
        ('payee = ["007"]', {"payee": "007"}, {"payee": "7"}),
        ('country = { not = ["DE", "AT"] }', {"country": "fr"}, {"country": "de"}),
        ('country = { not = "DE" }', {"country": "FR"}, {}),
        ('ip = ["45.9.0.0/16", "2001:DB8::1"]', {"ip": "45.9.1.1"}, {"ip": "a pseudonym"}),
        ('ip = "2001:DB8:0::1"', {"ip": "2001:db8::1"}, {"ip": "45.9.1.1"}),
        ('attributes.mcc = "7995"', {"attributes": {"mcc": "7995"}}, {}),
        ("attributes.risk = { at_least = 80 }", {"attributes": {"risk": "80.0"}}, {"attributes": {"risk": "high"}}),
    ],
)
def test_conditions_on_fields(when, hit, miss):
    referee, usual = Referee(policy(rule(when)), Lists()), pay("a", "b", 5, 0, currency="EUR")
    assert [decide(referee, replace(usual, **fields)).action for fields in (hit, miss)] == ["review", "allow"]
    assert decide(referee, log_in("a", 0, country="FR", ip="45.9.1.1")).action == "allow"


def test_a_rule_lasts_to_the_end_of_its_last_day():
    referee = Referee(policy(rule('payee = "b"', "block", more="until = 2027-03-01")), Lists())
    moments = datetime(2027, 3, 1, 23, 59, tzinfo=UTC), datetime(2027, 3, 2, tzinfo=UTC)
    payments = [replace(pay("a", "b", 5, 0), time=to_micros(moment)) for moment in moments]
    assert [decide(referee, payment).action for payment in payments] == ["block", "allow"]


def test_a_rule_on_signals_decides_and_is_the_first_reason():
    text = rule('paid_before = 0, payer_age = { below = "2h" }, channel = "app"', more='reason = "new and in a hurry"')
    first = pay("a", "b", 5, 0)
    decision = judged([first, pay("a", "c", 5, 1, channel="App")], policy=text)
    assert (decision.action, decision.reasons[0].code, decision.reasons[0].text) == (
        "review",
        "rule:r",
        "new and in a hurry",
    )
    others = pay("a", "b", 5, 1, channel="app"), pay("a", "c", 5, 2, channel="app"), pay("a", "c", 5, 1)
    assert {judged([first, other], policy=text).action for other in others} == {"allow"}


def test_a_built_in_rule_holds_until_it_is_switched_off():
    events, calm = [label("crook", 0, subject="account"), pay("a", "crook", 5, 1)], "weights.graph = 0"
    assert judged(events, policy=calm).reasons[0].code == "rule:confirmed_payee"
    assert judged(events, policy=f'switched_off = ["confirmed_payee"]\n{calm}').action == "allow"


def test_a_block_beats_an_allowance_which_beats_the_score():
    lists = Lists([ListEdit(time=0, kind="account", value="friend", list="allow")])
    referee = Referee(policy(rule('payee = "banned"', "block") + rule('payee = "odd"', "step_up", "odd")), lists)
    asked = [("friend", "banned", "allow"), ("friend", "odd", "review"), ("a", "odd", "review"), ("a", "odd", "allow")]
    decisions = [decide(referee, pay(payer, payee, 5, 0), by_model) for payer, payee, by_model in asked]
    assert [(decision.action, decision.reasons[0].code) for decision in decisions] == [
        ("block", "rule:r"),
        ("allow", "allow_list"),
        ("review", "degraded"),
        ("step_up", "rule:odd"),
    ]


def test_a_channel_says_what_review_and_failure_mean():
    text = '[channel.default]\nfail = "closed"\n[channel.Card]\nreview = "allow"\n[channel.atm]\nfail = "open"\n'
    referee = Referee(policy(text + rule('payee = "tax"', "allow")), Lists())
    passed = decide(referee, pay("a", "b", 5, 0, channel="CARD"), "review")
    assert (passed.action, passed.called_for, passed.raises_alert) == ("allow", "review", True)
    asked = [("b", "card"), ("b", None), ("b", "atm"), ("tax", "card")]
    degraded = [decide(referee, pay("a", payee, 5, 0, channel=channel), None) for payee, channel in asked]
    assert [decision.action for decision in degraded] == ["block", "block", "allow", "allow"]
    assert degraded[0].reasons[0].code == "fail_closed" and not degraded[0].raises_alert


@pytest.mark.parametrize("shadow", ["false", "true"])
def test_the_breaker_holds_a_runaway_back_until_it_ends_and_survives_a_restart(shadow):
    rules = rule('payee = "b"', "block") + rule('payee = "banned"', "block", "law", "despite_breaker = true")
    chosen = policy(f'shadow = {shadow}\nbreaker = {{ blocks = "20%", window = 10 }}\n{rules}')
    lists, answers = Lists([ListEdit(time=0, kind="account", value="listed", list="block")]), []
    for payee in ["listed"] * 3 + ["b"] * 4 + ["banned", "listed"] + ["ok"] * 7 + ["b"]:
        answers.append(decide(Referee(chosen, lists, answers=answers[-10:]), pay("a", payee, 5, 0)))
    live = [answer.shadow_action or answer.action for answer in answers]
    assert live == ["block"] * 5 + ["review"] * 2 + ["block"] * 2 + ["allow"] * 7 + ["review"]
    assert [reason.code for reason in answers[5].reasons[:2]] == ["rule:r", "breaker"]
    assert ({answer.action for answer in answers} == {"allow"}) == (shadow == "true")
    calm = Referee(chosen, lists, answers=answers + answers[9:16] * 2)
    assert not calm.breaker_open


def test_the_model_blocks_only_when_let_and_keeps_each_channel_to_its_budget(model):
    engine, traffic = Engine(model), model.fusion.traffic
    channels, blank = traffic.channels, np.zeros((len(traffic.channels), len(engine.payments.signals)))
    scores = Scores(engine.payments, None, blank, blank, traffic.components, blank[:, 0])
    budget = 'budget = { step_up = "3%", review = "1%", block = "1%", step_up_likely_fraud = false }\n'

    def shares(text, own=slice(None)):
        levels = Answerer(engine, policy(text)).grade(scores, channels).levels[own]
        return np.bincount(levels, minlength=4)[1:] / len(levels)

    assert shares(budget) == pytest.approx([0.03, 0.02, 0], abs=1e-3)
    assert shares(f"{budget}model_may_block = true\nweights.graph = 2") == pytest.approx([0.03, 0.01, 0.01], abs=1e-3)
    own = channels == word_code("pos")
    assert shares(f'{budget}channel.pos.budget.review = "5%"', own) == pytest.approx([0.03, 0.06, 0], abs=1e-3)


def test_weights_change_the_score_but_not_the_probability_and_intelligence_never_blocks(model):
    events = [indicator("8.8.8.8"), pay("a", "b", 5, 1, ip="8.8.8.8")]
    plain, weighted = judged(events, model), judged(events, model, "model_may_block = true\nweights.threat = 10")
    assert weighted.components.threat == pytest.approx(10 * plain.components.threat)
    assert weighted.probability == plain.probability and weighted.score > 99.99 and weighted.action == "review"
