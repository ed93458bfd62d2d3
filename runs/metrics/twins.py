"""One curve for one quantity, though a script may report it in three ways and under three names."""

import re
from collections.abc import Sequence

from runyard.records import LOG, ORIGINS

_WORDS = re.compile(r"[^\W_]+")
_SYNONYMS = {
    **dict.fromkeys(("eval", "valid", "validation"), "val"),
    "acc": "accuracy",
    "lr": "learningrate",
}
_FILLERS = ("train", "training", "epoch")  # as in Trainer's train/loss and Keras's epoch_loss


def shown(series: Sequence[tuple[str, str]]) -> list[bool]:
    """For each origin and key of a run: has no more trusted origin the same quantity?

    Guesses from the log go by any name, so they all give way as soon as there is another origin.
    """
    ranked = [(ORIGINS.index(origin), _quantity(key)) for origin, key in series]
    best = {quantity: rank for rank, quantity in sorted(ranked, reverse=True)}
    only_guesses = all(origin == LOG for origin, _ in series)
    return [only_guesses or (rank == best[quantity] and ORIGINS[rank] != LOG) for rank, quantity in ranked]


def _quantity(key: str) -> str:
    words = [_SYNONYMS.get(word, word) for word in _WORDS.findall(key.casefold())]
    return "".join([word for word in words if word not in _FILLERS] or words[-1:] or [key])
