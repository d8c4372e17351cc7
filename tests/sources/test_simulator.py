import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

from ringfence.core.errors import RingfenceError
from ringfence.sources import simulator

SCHEMES = [f"S{number}" for number in range(3, 15)]  # far from both ends of the time


def test_the_seed_fixes_the_bank():
    first, again, other = (simulator.simulate(seed, 200, 20).payments for seed in (1, 1, 2))
    assert first == again != other


def test_no_single_column_gives_the_fraud_away(bank):
    payments = pd.read_parquet(bank / "all/transactions.parquet")
    fraud, past = pd.read_parquet(bank / "all/truth.parquet").fraud, payments.index < len(payments) // 2
    columns = payments.assign(amount=pd.qcut(payments.amount, 40, duplicates="drop"), time=payments.time.dt.hour)
    for name, values in columns.astype(object).fillna("none").astype(str).items():
        rates = fraud[past].groupby(values[past]).mean()
        assert average_precision_score(fraud[~past], values[~past].map(rates).fillna(fraud.mean())) < 0.2, name


def test_it_overwrites_nothing_but_a_simulation(tmp_path):
    (tmp_path / "transactions.parquet").write_text("real")
    with pytest.raises(RingfenceError, match="not an empty folder"):
        simulator.write_folder(simulator.simulate(0, 200, 20), tmp_path)


def test_gangs_that_adapt_move_the_same_money_in_the_same_bank():
    evasion = simulator.Evasion(pieces=(3, 3), slower=(2, 2), cover=(2, 2), drift=(2, 2), fresh_devices=1)
    plain, adapted = (pd.DataFrame(simulator.simulate(3, 400, 60, evasion=way).payments) for way in (None, evasion))
    before, after = (
        bank.groupby("scheme").agg(count=("amount", "size"), money=("amount", "sum"), end=("time", "max")).loc[SCHEMES]
        for bank in (plain, adapted)
    )
    assert (after["count"] == 3 * before["count"]).all() and (after.end > before.end).all()
    assert after.money.tolist() == pytest.approx(before.money.tolist(), abs=0.5)
    genuine = [set(bank.time[bank.scheme.isna() & (bank.type != "cash")]) for bank in (plain, adapted)]
    assert genuine[0] < genuine[1]
