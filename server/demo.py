"""The whole product, end to end, on a simulated bank."""

import os
import shlex
import shutil
import sys
import threading
from pathlib import Path

from ..core import clock
from ..core.errors import RingfenceError
from ..core.events import DEFAULT_SOURCE
from ..core.home import Home
from ..core.progress import say
from ..engine.cluster import private_ray
from ..graph.neo4j_server import neo4j_for
from ..intel.text.adapter import SHIPPED
from ..intel.text.exported import exported
from ..sources import simulator
from ..sources.simulator.novelties import start_wave
from ..training.recipe import Recipe
from . import serving
from .client import Client
from .demo_tour import show_tour, trickle
from .importing import import_files
from .keys import Keys
from .modelling import train_home
from .outlet import outlet_for

_DAYS, _LIVE_DAYS, _LATER_DAYS = 56, 8, 2
_SKIMMED_A_DAY = 12


def demo_home(home: Home, *, named: bool) -> Home:
    """A named home serves only if it holds nothing else. Whatever an earlier demo left is erased."""

    def is_free(candidate: Home) -> bool:
        return candidate.is_demo or not candidate.path.exists() or not any(candidate.path.iterdir())

    home = home if named and is_free(home) else Home(home.path / "demo")
    if not is_free(home):
        raise RingfenceError(f"{home.path} holds something other than a demo. Name another --home")
    with serving.claim_home(home):
        for path in home.path.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        home.demo_mark.touch()
    return home


def run_demo(home: Home, customers: int, recipe: Recipe, ports: serving.Ports, *, stay_up: bool) -> None:
    os.environ.pop("NEO4J_URI", None)  # simulated data never goes to a real server
    with neo4j_for(home) as neo4j, private_ray():
        say(f"1/5 Simulating a bank of {customers} customers, in {home.path}")
        history, live, later = _simulate(home, customers, recipe.seed)
        say("2/5 Importing its history into Neo4j")
        with outlet_for(home, neo4j) as outlet:
            import_files(home, outlet, [history], DEFAULT_SOURCE)
        say("3/5 Training, on Ray")
        train_home(home, neo4j, recipe, "demo")
        say("4/5 Starting the service")
        exported(SHIPPED)

        def show() -> bool:
            say(f"5/5 Replaying {_LIVE_DAYS} more days through gRPC")
            show_tour(home, neo4j.address(), live)
            with Client.for_home(home.path) as client:
                print(f"\nThe console is at {client.status().console_url}")
            if stay_up:
                print(f"Log in with the key {Keys(home).create('investigator', 'investigator')}")
                threading.Thread(target=trickle, args=[home, later], daemon=True).start()
                print(
                    "\nThe service stays up until Ctrl-C, with more traffic for about ten minutes. In another terminal:"
                )
                print(f"  export RINGFENCE_HOME={shlex.quote(str(home.path))}")
                for command in ("rings", "query", "model show", "status", "neo4j info"):
                    print(f"  {shlex.quote(sys.argv[0])} {command}", flush=True)
            return stay_up

        with serving.claim_home(home):
            serving.serve(home, neo4j.address(), ports, show)


def _simulate(home: Home, customers: int, seed: int) -> list[Path]:
    end = clock.now() // clock.DAY * clock.DAY // clock.SECOND
    bank, folders = (
        simulator.simulate(seed, customers, _DAYS, end),
        [home.path / name for name in ("history", "live", "later")],
    )
    first, second = (end - days * 86_400 for days in (_LIVE_DAYS + _LATER_DAYS, _LATER_DAYS))
    start_wave(bank, "skimming", second - 2 * 86_400, _SKIMMED_A_DAY / customers)
    simulator.write_folder(bank, folders[0], until=first)
    simulator.write_folder(bank, folders[1], since=first, until=second)
    simulator.write_folder(bank, folders[2], since=second)
    return folders
