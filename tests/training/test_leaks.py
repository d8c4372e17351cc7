import random

import pytest
from helpers import at, label, pay, rows_of

from ringfence.training.leaks import without_give_aways


@pytest.mark.parametrize("seed", range(3))
def test_columns_that_give_the_label_away_are_left_out(seed):
    draw, events, said = random.Random(seed), [], []
    for number in range(2000):
        fraud = draw.random() < 0.04
        attributes = {
            "alert": str(number if fraud else -1),
            "queue": draw.choice(["chargeback", "police"] if fraud else ["a", "b", "c"]),
            "own_score": f"{draw.gauss(2 * fraud, 1):.3f}",
            "browser": draw.choice("xy" if fraud else "xyz"),
            "reference": f"r{number}",
        } | ({"case": f"case-{number}"} if fraud else {})
        category = "written off" if fraud else "food"
        events.append(pay("a", "b", 5, number, str(number), attributes=attributes, category=category, type="card"))
        events += [label(str(number), number + 1)] * (fraud and number < 1500)
    rows, names = rows_of(events), {*attributes, "case"}
    assert without_give_aways(rows, at(1500), names, said.append) == {"own_score", "browser", "reference"}
    assert [line.split()[2] for line in said] == ["category", "alert", "case", "queue"]
    assert not rows["category"].any() and rows["type"].any()


def test_nothing_is_left_out_where_all_is_fraud():
    events = [pay("a", "b", 5, number, str(number), attributes={"n": str(number % 7)}) for number in range(50)]
    rows = rows_of([*events, *(label(event.id, 60) for event in events)])
    assert without_give_aways(rows, at(99), {"n"}, pytest.fail) == {"n"}
