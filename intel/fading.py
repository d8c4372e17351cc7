"""How an indicator's weight fades."""

from ..core.clock import DAY

IP_HALF_LIFE, HALF_LIFE = 30 * DAY, 180 * DAY  # addresses change hands sooner than devices and accounts
FAINTEST = 0.02
