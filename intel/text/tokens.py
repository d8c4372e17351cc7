"""Cuts a text of any length into the windows that the encoder reads."""

from typing import Any, NamedTuple

import numpy as np

from ...core.tables import Array

WINDOW = 126
_SHORTEST_WINDOW = 64
_START, _END, PADDING = 0, 2, 1  # the same in all of the RoBERTa family


class Tokens(NamedTuple):
    ids: Array
    offsets: Array  # [token, 2], in characters
    word_starts: Array  # tokens that do not continue a run of letters and digits
    sentence_starts: Array

    def span(self, start: int, end: int) -> tuple[int, int]:
        """The tokens that cover these characters: at least one."""
        first = min(int(np.searchsorted(self.offsets[:, 1], start, "right")), len(self.ids) - 1)
        return first, max(int(np.searchsorted(self.offsets[:, 0], end)), first + 1)

    def windows(self) -> list[list[int]]:
        """Each token is in one of them. They end with a sentence where they can."""
        windows, start = [], 0
        while start < len(self.ids):
            stop = start + WINDOW
            if stop < len(self.ids):
                last = int(self.sentence_starts[np.searchsorted(self.sentence_starts, stop, "right") - 1])
                stop = last if last >= start + _SHORTEST_WINDOW else stop
            windows.append([_START, *self.ids[start:stop].tolist(), _END])
            start = stop
        return windows


def tokenise(tokenizer: Any, text: str) -> Tokens:
    # The encoder learned with single spaces, and with "<s>" as a signal. Neither change moves a character.
    plain = "".join(" " if character.isspace() else character for character in text).replace("<", "\u2039")
    encoding = tokenizer.encode(plain, add_special_tokens=False)
    kept = [(id, start, end) for id, (start, end) in zip(encoding.ids, encoding.offsets, strict=True) if end > start]
    words, sentences, previous = [], [0], 0
    for at, (_, start, _) in enumerate(kept):
        if at == 0 or start > previous or (start == previous and not text[start - 1 : start + 1].isalnum()):
            words.append(at)
        if at and start > previous and (text[previous - 1] in ".!?" or "\n\n" in text[previous:start]):
            sentences.append(at)
        previous = kept[at][2]
    table = np.array(kept, np.int64).reshape(-1, 3)
    return Tokens(table[:, 0], table[:, 1:], np.array(words, np.int64), np.array(sentences))
