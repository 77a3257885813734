"""The ways to reorder a sentence that see only its length. Each keeps its words, so the original is their control.

Those after `reverse` are the impossible languages of Kallini et al. 2024 that need no parser.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from glotlab.arrays import Ints, span_indices, starts
from glotlab.errors import InputError
from glotlab.order.mallows import mallows

Uniforms = Callable[[int], NDArray[np.float64]]  # n → n random numbers, always the same for one n


@dataclass(frozen=True)
class ByLength:
    """One order for each sentence length, which a learner could in principle undo."""

    order: Callable[[int, float, Uniforms], Ints]  # It takes the length, θ and the random numbers.


@dataclass(frozen=True)
class BySentence:
    """A new draw for every sentence."""

    order: Callable[[Ints, np.random.Generator], Ints]  # From all sentences' lengths to places in the corpus.


def _local(window: int, n: int, theta: float, uniforms: Uniforms) -> Ints:
    """Shuffle within consecutive windows. All windows of one size get one order, never the original."""
    parts = []
    for begin in range(0, n, window):
        order = mallows(uniforms(min(window, n - begin)), 0)
        parts.append(begin + (np.roll(order, 1) if (np.diff(order) > 0).all() else order))
    return np.concatenate(parts)


def _partial_reverse(sizes: Ints, rng: np.random.Generator) -> Ints:
    """Reverse what follows a random cut. Kallini et al. also put a marker there, which would add a token."""
    place = span_indices(np.zeros_like(sizes), sizes)
    cut = np.repeat(rng.integers(sizes + 1), sizes)
    return np.repeat(starts(sizes), sizes) + np.where(place < cut, place, np.repeat(sizes - 1, sizes) + cut - place)


def _fresh_shuffle(sizes: Ints, rng: np.random.Generator) -> Ints:
    keys = np.repeat(np.arange(len(sizes)) << 32, sizes) + rng.integers(2**32, size=sizes.sum())
    return np.argsort(keys, kind="stable")


PERTURBATIONS: dict[str, ByLength | BySentence] = {
    "original": ByLength(lambda n, theta, uniforms: np.arange(n)),
    "mallows": ByLength(lambda n, theta, uniforms: mallows(uniforms(n), theta)),
    "reverse": ByLength(lambda n, theta, uniforms: np.arange(n)[::-1]),
    "even_odd": ByLength(lambda n, theta, uniforms: np.concatenate([np.arange(0, n, 2), np.arange(1, n, 2)])),
    "partial_reverse": BySentence(_partial_reverse),
    "fresh_shuffle": BySentence(_fresh_shuffle),
}
LOCAL = re.compile(r"local_(?P<window>[2-9]|[1-9]\d+)")
NAMES = f"{', '.join(PERTURBATIONS)}, or local_3 with any window from 2"


def is_by_length_or_sentence(name: str) -> bool:
    return name in PERTURBATIONS or bool(LOCAL.fullmatch(name))


def perturbation(name: str) -> ByLength | BySentence:
    if local := LOCAL.fullmatch(name):
        return ByLength(partial(_local, int(local["window"])))
    if name not in PERTURBATIONS:
        raise InputError(f"{name!r} is not a perturbation that needs only lengths. Choose from {NAMES}")
    return PERTURBATIONS[name]
