"""A private Ray on loopback, which asks nothing of the network."""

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

from ..core.home import LOOPBACK, cache_dir

_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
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


@contextmanager
def private_ray() -> Iterator[None]:
    # Ray's socket paths must stay near 100 bytes, which a user's own temporary folder may not allow.
    folder = Path(tempfile.mkdtemp(prefix="ringfence-", dir="/tmp"))
    # Without this file in its HOME, Ray queries cloud metadata addresses even with usage statistics off.
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.update(_SETTINGS)
    os.environ.setdefault("RAY_AUTH_TOKEN", os.urandom(32).hex())
    own, earlier, roots = dict(os.environ), set(psutil.Process().children()), set[psutil.Process]()
    # Workers search the folder that a command was typed in for nothing: it may hold files named like modules.
    os.environ.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))  # where the text encoder is
    os.environ.update(HOME=str(folder), RINGFENCE_CACHE=str(cache_dir()), PYTHONSAFEPATH="1")
    import ray
    from ray.job_config import JobConfig

    try:
        try:
            ray.init(
                address="local",
                include_dashboard=False,
                num_cpus=0,  # actors ask for none, and no idle workers are started
                object_store_memory=_OBJECT_STORE_BYTES,
                job_config=JobConfig(_py_driver_sys_path=[path for path in sys.path if path]),
                log_to_driver=False,
                logging_level=logging.ERROR,
                _node_ip_address=LOOPBACK,
                _temp_dir=str(folder),
            )
        finally:
            os.environ.clear()
            os.environ.update(own)
        roots = set(psutil.Process().children()) - earlier
        yield
    finally:
        started = [process for root in roots if root.is_running() for process in root.children(recursive=True)]
        ray.shutdown()
        for straggler in psutil.wait_procs(started, _STOP_SECONDS)[1]:
            straggler.kill()
        shutil.rmtree(folder, ignore_errors=True)


def start_actor(kind: type, *arguments: Any, **options: Any) -> Any:
    import ray

    options = {"num_cpus": 0, "enable_task_events": False, **options}
    return ray.remote(**options)(kind).remote(*arguments)


def stop_actor(actor: Any) -> None:
    import ray

    ray.kill(actor)
