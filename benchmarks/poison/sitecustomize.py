"""On the path of the service under trial, this gives its engine a bug: two amounts kill its process."""

import importlib.util
import os
import signal
import sys
from typing import Any

FATAL = {"apply": 6666.66, "judge": 7777.77}


def _fatal(method: Any, amount: float) -> Any:
    def poisoned(self: Any, rows: Any) -> Any:
        if (rows["amount"] == amount).any():
            os.kill(os.getpid(), signal.SIGKILL)
        return method(self, rows)

    return poisoned


class _Poisoner:
    def find_spec(self, name: str, *_: Any) -> Any:
        if name != "ringfence.engine.engine":
            return None
        sys.meta_path.remove(self)
        spec = importlib.util.find_spec(name)
        execute = spec.loader.exec_module

        def poisoning(module: Any) -> None:
            execute(module)
            for method, amount in FATAL.items():
                setattr(module.Engine, method, _fatal(getattr(module.Engine, method), amount))

        spec.loader.exec_module = poisoning
        return spec


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, _Poisoner())
