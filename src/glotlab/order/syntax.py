"""Perturbations of the dependency tree. Each moves whole subtrees, so a phrase stays together.

That makes every result projective: where the arcs of a sentence cross, the words of each subtree are first brought
together. `projective` does this and nothing else, and so is the control for it.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from glotlab.errors import InputError
from glotlab.text.treebank import Word

# A rule gets a sentence's words and a generator, and returns the words' new order as indices from 0.
Rule = Callable[[Sequence[Word], np.random.Generator], Sequence[int]]
SWAP = re.compile(r"swap_(?P<relation>[A-Za-z][\w:@-]*)")


def projective(words: Sequence[Word], rng: np.random.Generator) -> list[int]:
    return _linearize(words, lambda head, dependents: sorted([head, *dependents]))


def head_first(words: Sequence[Word], rng: np.random.Generator) -> list[int]:
    """Every head comes before all of its dependents, which keep their order."""
    return _linearize(words, lambda head, dependents: [head, *dependents])


def head_last(words: Sequence[Word], rng: np.random.Generator) -> list[int]:
    """Every head comes after all of its dependents, which keep their order."""
    return _linearize(words, lambda head, dependents: [*dependents, head])


def shuffle_dependents(words: Sequence[Word], rng: np.random.Generator) -> list[int]:
    """Every head and its dependents get a uniformly random order, which is drawn anew each time."""
    return _linearize(words, lambda head, dependents: rng.permutation([head, *dependents]).tolist())


def swap(relation: str, words: Sequence[Word], rng: np.random.Generator) -> list[int]:
    """Mirror the dependents with this relation around their head: `the big red house` becomes `the house red big`.

    A dependent that was the k-th from its head on one side becomes the k-th on the other, before any that was there.
    A relation includes its subtypes, so `nmod` moves `nmod:poss` too. A sentence without it is left as it is.
    """
    moves = [word.head is not None and f"{word.deprel}:".startswith(f"{relation}:") for word in words]

    def arrange(head: int, dependents: list[int]) -> list[int]:
        family = sorted([head, *dependents])
        offsets = {member: float(place - family.index(head)) for place, member in enumerate(family)}
        for member in filter(moves.__getitem__, dependents):
            offsets[member] = np.sign(offsets[member]) * 0.5 - offsets[member]
        return sorted(family, key=offsets.__getitem__)

    order = _linearize(words, arrange)
    return order if any(moves) else list(range(len(words)))


TREE_RULES: dict[str, Rule] = {
    "head_first": head_first,
    "head_last": head_last,
    "shuffle_dependents": shuffle_dependents,
    "projective": projective,
}


def tree_rule(name: str) -> Rule | None:
    if swapped := SWAP.fullmatch(name):
        return partial(swap, swapped["relation"])
    return TREE_RULES.get(name)


def is_projective(words: Sequence[Word]) -> bool:
    """Whether the words of every subtree stand together."""
    return _linearize(words, lambda head, dependents: sorted([head, *dependents])) == list(range(len(words)))


def _linearize(words: Sequence[Word], arrange: Callable[[int, list[int]], list[int]]) -> list[int]:
    """Read a tree out from its root. `arrange` orders a head among its dependents, each of which brings its subtree."""
    dependents: dict[int | None, list[int]] = {None: [], **{place: [] for place in range(len(words))}}
    for place, word in enumerate(words):
        dependents[word.head].append(place)
    if len(dependents[None]) != 1:
        raise InputError("it needs a dependency tree, and this sentence has none. Give a parsed treebank in CoNLL-U")
    order: list[int] = []
    waiting = [(dependents[None][0], True)]  # A word, and whether it stands for its whole subtree.
    while waiting:
        word_number, whole = waiting.pop()
        if whole and dependents[word_number]:
            family = arrange(word_number, dependents[word_number])
            waiting += [(member, member != word_number) for member in reversed(family)]
        else:
            order.append(word_number)
    return order
