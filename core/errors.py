"""Errors that are shown to users as they are. Only `Unavailable` is worth a retry."""


class RingfenceError(Exception):
    """A problem that the user can act on."""


class InvalidInput(RingfenceError):
    def __init__(self, field: str, problem: str) -> None:
        super().__init__(field, problem)
        self.field = field

    def __str__(self) -> str:
        return ": ".join(self.args)


class Conflict(RingfenceError):
    """An id that is already stored with other content."""


class NotFound(RingfenceError):
    pass


class Forbidden(RingfenceError):
    pass


class Unavailable(RingfenceError):
    """Nothing was stored, and the same request may succeed later."""


class Overloaded(Unavailable):
    pass
