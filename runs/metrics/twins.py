"""One curve for one quantity, though a script may report it in three ways and under three names."""

import re
from collections.abc import Sequence

from runyard.records import LOG, ORIGINS

_WORDS = re.compile(r"[^\W_]+")
_SYNONYMS = {
    **dict.fromkeys(("eval", "valid", "validation"), "val"),
    "acc": "accuracy",
    "lr": "learning rate",
}
_FILLERS = ("train", "training", "epoch")  # as in Trainer's train/loss and Keras's epoch_loss
_SPLITS = frozenset(("val", "test"))


def shown(series: Sequence[tuple[str, str]]) -> list[bool]:
    """For each origin and key of a run: has no more trusted origin the same quantity?"""
    ranked = [(ORIGINS.index(origin), _words(key)) for origin, key in series]
    best = {"".join(words): rank for rank, words in sorted(ranked, reverse=True)}
    trusted = {frozenset(words) for rank, words in ranked if ORIGINS[rank] != LOG}
    return [
        rank == best["".join(words)] and not (ORIGINS[rank] == LOG and _shortens(frozenset(words), trusted))
        for rank, words in ranked
    ]


def _shortens(guess: frozenset[str], names: set[frozenset[str]]) -> bool:
    """A log line has little room: its `loss` is the `train/total_loss` of a file, but not the `val/loss`."""
    return any(guess <= name and _SPLITS.isdisjoint(name - guess) for name in names)


def _words(key: str) -> list[str]:
    words = [part for word in _WORDS.findall(key.casefold()) for part in _SYNONYMS.get(word, word).split()]
    return [word for word in words if word not in _FILLERS] or words[-1:] or [key]
