"""A simulated bank. Results on it are always labelled as simulated."""

import math
from pathlib import Path

from ...core.errors import InvalidInput, RingfenceError
from . import everyday, fraud, insiders, logins, staff
from .bank import Bank
from .evasion import Evasion, adapt

USUAL_END = 1_767_225_600  # 2026-01-01
FEWEST_CUSTOMERS, FEWEST_DAYS = 200, 20
_CUSTOMERS_PER_EMPLOYEE = 20
_NOTICE = "Simulated by `ringfence simulate`: no person, account or payment here is real.\n"


def simulate(
    seed: int = 0, customers: int = 1200, days: int = 60, end: int = USUAL_END, evasion: Evasion | None = None
) -> Bank:
    """`end` is in seconds since 1970."""
    for option, value, least in (("--customers", customers, FEWEST_CUSTOMERS), ("--days", days, FEWEST_DAYS)):
        if value < least:
            raise InvalidInput(option, f"must be at least {least}")
    bank = Bank(seed, customers, end - days * 86_400, end)
    everyday.live(bank)
    schemes = fraud.commit(bank)
    bank.dormant = [bank.new_person(bank.start - 1000 * 86_400) for _ in range(customers // 16)]
    insiders.betray(bank, staff.employ(bank, max(customers // _CUSTOMERS_PER_EMPLOYEE, len(insiders.KINDS) * 3)))
    if evasion:
        adapt(bank, schemes, evasion, seed)
    logins.log_in(bank)
    return bank


def write_folder(bank: Bank, folder: Path, since: float = 0, until: float = math.inf) -> None:
    import pyarrow.parquet as pq

    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())) and not is_simulated(folder):
        raise RingfenceError(f"{folder} is not an empty folder")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "SIMULATED").write_text(_NOTICE)
    for name, table in bank.tables(since, until).items():
        pq.write_table(table, folder / f"{name}.parquet")


def is_simulated(path: Path) -> bool:
    return ((path if path.is_dir() else path.parent) / "SIMULATED").exists()
