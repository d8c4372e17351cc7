"""The simulated banks that speed is measured on. Each step is skipped if its result is there."""

import shutil
import subprocess
from pathlib import Path

from harness import RINGFENCE, ringfence

from ringfence.core.home import Home
from ringfence.sources import simulator

DAYS, LIVE_DAYS = 106, 52
SMALL, LARGE = 1_500, 40_000  # customers. The large bank has a million payments of history


def simulated(folder: Path, customers: int) -> Path:
    """With `history` and `live` in it. Staff sessions, which are no part of a payment's path, are left out."""
    if not (folder / "live").exists():
        bank, cut = simulator.simulate(7, customers, DAYS), simulator.USUAL_END - LIVE_DAYS * 86_400
        simulator.write_folder(bank, folder / "history", until=cut)
        simulator.write_folder(bank, folder / "live", since=cut)
        (folder / "history/staff.parquet").unlink()
    return folder


def small_home(root: Path) -> Home:
    folder = simulated(root / "small", SMALL)
    if not (folder / "home/models/v1").exists():
        ringfence("import", folder / "history", "--home", folder / "home")
        ringfence("train", "--home", folder / "home")
    return Home(folder / "home")


def large_home(root: Path) -> Home:
    """It is given the small bank's model, which is of the same size as its own would be."""
    folder, model = simulated(root / "large", LARGE), small_home(root).path / "models/v1"
    if not (own := folder / "home/models/v1").exists():
        ringfence("import", folder / "history", "--home", folder / "home")
        shutil.copytree(model, own)
        subprocess.run([RINGFENCE, "model", "promote", "v1", "--home", folder / "home"], stdout=2, check=True)
    return Home(folder / "home")


def copy_of(home: Home, name: str) -> Home:
    """Load changes a home, so each run has its own."""
    shutil.rmtree(path := home.path.with_name(name), ignore_errors=True)
    shutil.copytree(home.path, path, ignore=shutil.ignore_patterns("run"))
    return Home(path)
