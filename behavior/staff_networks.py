"""Two autoencoders on an employee's deviations: one judges the session, and one the last seven days."""

from collections.abc import Mapping

import numpy as np

from ..core.clock import DAY
from ..core.jit import kernel
from ..core.networks import in_parts, load_network
from ..core.scorer import Group, Scorer, Signal
from ..core.tables import NONE, Array
from .staff import StaffHabits

DAYS = {"session_error": 1, "week_error": 7}
_MOST_WALKED = 128


@kernel
def _daily_peaks(notes: Array, values: Array, numbers: Array, out: Array) -> None:
    days = out.shape[1]
    for row in range(len(numbers)):
        at = numbers[row]
        for _ in range(_MOST_WALKED if days > 1 else 1):
            age = days if at == NONE else max(notes[numbers[row]].time - notes[at].time + DAY // 2, 0) // DAY
            if age >= days:
                break
            for signal in range(out.shape[2]):
                out[row, days - 1 - age, signal] = np.fmax(out[row, days - 1 - age, signal], values[at, signal])
            at = notes[at].previous


def staff_steps(habits: StaffHabits, numbers: Array, days: int) -> Array:
    """[session, day, signal]. Doing less than usual is no sign of anything."""
    _daily_peaks(
        habits.notes,
        habits.values,
        numbers,
        out := np.full((len(numbers), days, len(habits.signals)), np.nan, np.float32),
    )
    return np.maximum(out, 0)


class StaffNetworks(Scorer):
    part = "behavior"
    group: Group = "behavior"
    signals = (
        Signal("session_error", "the session as a whole is unlike colleagues' usual ones (error {})", "number"),
        Signal("week_error", "the employee's last seven days are unlike a usual week (error {})", "number"),
    )

    def __init__(self, habits: StaffHabits, networks: Mapping[str, bytes]) -> None:
        self._habits, self._networks = habits, {name: load_network(networks[name]) for name in DAYS if name in networks}

    def measure(self, numbers: Array) -> Array:
        out = np.full((len(numbers), len(DAYS)), np.nan, np.float32)
        for place, name in enumerate(self._networks):
            out[:, place] = in_parts(lambda part, name=name: self._error(name, part), numbers)
        return out

    def _error(self, name: str, numbers: Array) -> Array:
        steps = staff_steps(self._habits, numbers, DAYS[name])
        (errors,) = self._networks[name].run(["errors"], {"steps": steps})
        return np.sqrt((errors**2).sum((1, 2)) / np.maximum((~np.isnan(steps)).sum((1, 2)), 1))
