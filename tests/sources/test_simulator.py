import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

from ringfence.core.errors import RingfenceError
from ringfence.sources import simulator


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
