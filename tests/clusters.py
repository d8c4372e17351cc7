"""A Ray cluster of two nodes on loopback, for tests and benchmarks."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager, suppress

import psutil


class TwoNodes:
    def __init__(self, environment, second_raylet):
        self.environment, self._second = environment, psutil.Process(second_raylet)

    def kill_second_node(self):
        """As a power cut would: all of its processes at once."""
        for process in [*self._second.children(recursive=True), self._second]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


@contextmanager
def two_nodes():
    """Give its `environment` to the commands that are to use it."""
    command = [sys.executable, "-P", __file__]
    environment = {name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"}
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as keeper:
        yield TwoNodes(*json.loads(keeper.stdout.readline()))


def _keep():
    """Until standard input closes."""
    from ringfence.engine.cluster import private_environment, private_folder

    with private_folder() as folder, private_environment(folder):
        os.environ["RAY_TMPDIR"] = str(folder)
        from ray.cluster_utils import Cluster

        options = {"num_cpus": 2, "object_store_memory": 2**28, "node_ip_address": "127.0.0.1"}
        cluster = Cluster()
        cluster.add_node(include_dashboard=False, **options)
        second = cluster.add_node(**options)
        shared = {name: value for name, value in os.environ.items() if name.startswith("RAY_")}
        raylet = second.all_processes["raylet"][0].process.pid
        print(json.dumps([shared | {"RAY_ADDRESS": cluster.address}, raylet]), flush=True)
        sys.stdin.read()
        cluster.shutdown()


if __name__ == "__main__":
    _keep()
