"""Cypher, as files: the investigators' library in this folder, and the product's own in `store/` and `console/`."""

import re
from functools import cache
from importlib.resources import files

# The driver takes longer to pack one datetime than a whole payment, so bulk statements are given microseconds.
_MOMENT = re.compile(r"<moment ([\w.]+)>")


@cache
def statement(name: str, **names: str) -> str:
    """One of `store/`, or `console/NAME`.

    `names` fill its <placeholders> with labels and keys from the schema, never with users' text.
    """
    folder, _, name = name.rpartition("/")
    text = (files(__name__) / (folder or "store") / f"{name}.cypher").read_text()
    for placeholder, value in names.items():
        text = text.replace(f"<{placeholder}>", value)
    return _MOMENT.sub(r"datetime.fromepoch(\1 / 1000000, \1 % 1000000 * 1000)", text)
