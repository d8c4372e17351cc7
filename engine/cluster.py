"""The Ray cluster that `RAY_ADDRESS` names, or else a private one on loopback, which asks nothing of the network."""

import logging
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil

from ..core.errors import RingfenceError
from ..core.home import LOOPBACK, cache_dir
from ..core.logs import logging_to_service
from ..core.priority import Rank, take_rank

_PRIVATE_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "nowhere",  # a cluster's head reports even that reporting is off
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this keeps Ray on loopback
    "RAY_memory_monitor_refresh_ms": "0",  # it would pick the engine to kill
    "RAY_worker_niceness": "0",  # at Ray's 15, any other program would hold payments up
    "RAY_worker_oom_score_adjustment": "0",
    "RAY_task_events_report_interval_ms": "0",
    "RAY_enable_metrics_collection": "0",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",  # training may use CUDA without reserving it
    "RAY_AUTH_MODE": "token",  # or any local user could run code in it
}
_OBJECT_STORE_BYTES = 128 * 2**20
_STOP_SECONDS = 5


def on_cluster() -> bool:
    return os.environ.get("RAY_ADDRESS", "") not in ("", "local")


@contextmanager
def private_ray() -> Iterator[None]:
    """Starts Ray, or joins the operator's cluster."""
    with _joined() if on_cluster() else _started():
        yield


@contextmanager
def private_folder() -> Iterator[Path]:
    # Ray's socket paths must stay near 100 bytes, which a user's own temporary folder may not allow.
    folder = Path(tempfile.mkdtemp(prefix="ringfence-", dir="/tmp"))
    # Without this file in its HOME, Ray queries cloud metadata addresses even with usage statistics off.
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def private_environment(folder: Path) -> Iterator[None]:
    """For as long as it takes to start Ray's processes, which inherit it."""
    os.environ.update(_PRIVATE_SETTINGS)
    os.environ.setdefault("RAY_AUTH_TOKEN", os.urandom(32).hex())
    own = dict(os.environ)
    os.environ.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))  # where the text encoder is
    # Workers search the folder that a command was typed in for nothing: it may hold files named like modules.
    os.environ.update(HOME=str(folder), RINGFENCE_CACHE=str(cache_dir()), PYTHONSAFEPATH="1")
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(own)


def _init(**options: Any) -> None:
    import ray
    from ray.job_config import JobConfig

    job = JobConfig(_py_driver_sys_path=[path for path in sys.path if path])
    ray.init(job_config=job, log_to_driver=False, logging_level=logging.ERROR, **options)


@contextmanager
def _joined() -> Iterator[None]:
    import ray

    if (address := os.environ["RAY_ADDRESS"]).startswith(("ray://", "http")):
        raise RingfenceError("RAY_ADDRESS must be the head's HOST:PORT, or auto, and this machine one of its nodes")
    try:
        _init(address=address)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise RingfenceError(f"Cannot join the Ray cluster at {address}: {error}") from None
    try:
        yield
    finally:
        ray.shutdown()


@contextmanager
def _started() -> Iterator[None]:
    earlier, roots = set(psutil.Process().children()), set[psutil.Process]()
    with private_folder() as folder:
        try:
            with private_environment(folder):
                _init(
                    address="local",
                    include_dashboard=False,
                    num_cpus=0,  # actors ask for none, and no idle workers are started
                    object_store_memory=_OBJECT_STORE_BYTES,
                    _node_ip_address=LOOPBACK,
                    _temp_dir=str(folder),
                )
            roots = set(psutil.Process().children()) - earlier
            yield
        finally:
            import ray

            started = [process for root in roots if root.is_running() for process in root.children(recursive=True)]
            ray.shutdown()
            for straggler in psutil.wait_procs(started, _STOP_SECONDS)[1]:
                straggler.kill()


def own_node() -> str:
    import ray

    return ray.get_runtime_context().get_node_id()


def live_nodes() -> list[str]:
    """This machine's comes first."""
    import ray

    own = own_node()
    return sorted((node["NodeID"] for node in ray.nodes() if node["Alive"]), key=lambda node: (node != own, node))


def start_actor(kind: type, *arguments: Any, node: str | None = None, rank: Rank | None = None, **options: Any) -> Any:
    """On this machine, where the home is, unless another `node` is named."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    join_logs = logging_to_service(kind.__name__)

    def __init__(self: Any, *arguments: Any) -> None:
        if rank:
            take_rank(rank)
        join_logs()
        kind.__init__(self, *arguments)

    hosted = type(kind.__name__, (kind,), {"__init__": __init__, "__module__": kind.__module__})
    placed = NodeAffinitySchedulingStrategy(node or own_node(), soft=False)
    options = {"num_cpus": 0, "enable_task_events": False, "scheduling_strategy": placed, **options}
    return ray.remote(**options)(hosted).remote(*arguments)


def stop_actor(actor: Any) -> None:
    import ray

    ray.kill(actor)
