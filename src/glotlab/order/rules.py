"""The perturbations that look at a sentence's words: tree rules, the user's own function, and a reordered copy.

A tree rule moves whole subtrees, so a phrase stays together. That makes every result projective: where arcs cross, the
words of each subtree are first brought together. `projective` does only that, and so is the control for it.

A rule is applied once, in the process that plans the work. Workers and model keys get only the orders that it gave. So
a rule need not be pickled, and editing one retrains exactly the models whose text it changes.
"""

import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from numbers import Integral
from pathlib import Path

import numpy as np

from glotlab.arrays import Ints
from glotlab.errors import InputError, naming
from glotlab.order.perturbations import NAMES, is_by_length_or_sentence
from glotlab.text.treebank import Tree, Word
from glotlab.text.words import with_spaces
from glotlab.usercode import REFERENCE, users_faults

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


COPY = "copy:"
CHOICES = (
    f"{NAMES}; for a treebank {', '.join(TREE_RULES)} or swap_amod with any relation; "
    f"your own function as FILE.py:FUNCTION; or a reordered copy of the text as {COPY}PATH"
)


def own_path(given: str) -> Path | None:
    """The user's file or folder that defines this perturbation, or None for one that is built in."""
    if given.startswith(COPY):
        return Path(given.removeprefix(COPY))
    return Path(parts["file"]) if (parts := REFERENCE.fullmatch(given)) else None


def perturbation_name(given: str) -> str:
    """The perturbation's name in tables. A user's file is named without its folder, so moving it retrains no model."""
    if path := own_path(given):
        return f"{COPY}{path.name}" if given.startswith(COPY) else f"{path.name}:{given.rpartition(':')[2]}"
    if not is_built_in(given):
        raise InputError(f"{given!r} is not a perturbation. Choose from {CHOICES}")
    return given


def is_built_in(name: str) -> bool:
    return is_by_length_or_sentence(name) or tree_rule(name) is not None


def words_of(sentences: Sequence[str], trees: Sequence[Tree] | None) -> Iterator[list[Word]]:
    """In plain text a word has a form and nothing else: its tags are empty, and its head is None."""
    if trees:
        return (tree.words for tree in trees)
    return ([Word(with_spaces(form), "", "", None, "") for form in sentence.split()] for sentence in sentences)


def apply_rule(rule: Rule, name: str, sentences: Iterable[Sequence[Word]], rng: np.random.Generator) -> Ints:
    """Apply the rule to each sentence. For each place in the permuted corpus, return the index of its word."""
    places = array("i")
    for words in sentences:
        try:
            with users_faults("it"):
                order = rule(list(words), rng)  # A rule that sorts its argument in place must not change the original.
                order = list(order) if isinstance(order, Iterable) else order
            _check_order(order, len(words))
        except InputError as error:
            sentence = " ".join(word.form for word in words)
            raise InputError(f"the perturbation {name}: {error}. The sentence is {sentence!r}") from error
        places.extend([len(places) + int(place) for place in order])
    return np.frombuffer(places, np.intc)


def copy_rule(original: Sequence[str], copy: Sequence[tuple[str, str]]) -> Rule:
    """The rule that gives each sentence the order of its line in a reordered copy.

    Both texts are cleaned already. `copy` has pairs of a location, for error messages, and a sentence. Where the corpus
    repeats a sentence and the copy orders it in several ways, one of those orders is drawn.
    """
    orders: defaultdict[str, list[list[int]]] = defaultdict(list)
    for sentence, (place, reordered) in zip(original, copy, strict=False):
        with naming(place):
            orders[with_spaces(sentence)].append(_order_between(sentence, reordered))
    if len(copy) != len(original):
        raise InputError(f"the copy has {len(copy):,} sentences, and the original {len(original):,}")

    def rule(words: Sequence[Word], rng: np.random.Generator) -> Sequence[int]:
        own = orders[" ".join(word.form for word in words)]
        return own[rng.integers(len(own))]

    return rule


def _order_between(sentence: str, reordered: str) -> list[int]:
    words = sentence.split()
    # A treebank's word may contain a space. In a plain-text copy it looks like two words, so join them again.
    for word in sorted((word for word in words if word != with_spaces(word)), key=len, reverse=True):
        reordered = f" {reordered} ".replace(f" {with_spaces(word)} ", f" {word} ", 1).strip()
    moved = reordered.split()
    if sorted(words) != sorted(moved):
        raise InputError(
            f"{reordered!r} does not have the words of {sentence!r}. "
            "A copy must have the original's sentences in the original's order, each with its own words"
        )
    order = np.empty(len(words), int)
    order[np.argsort(moved, kind="stable")] = np.argsort(words, kind="stable")
    return list(order.tolist())


def _check_order(order: object, size: int) -> None:
    if isinstance(order, list) and all(isinstance(x, Integral) and not isinstance(x, bool) for x in order):
        if sorted(order) == list(range(size)):
            return
        order = [int(place) for place in order]  # NumPy's integers would be shown with their type.
    raise InputError(f"it returned {str(order)[:200]}, which is not a permutation of the indices 0 to {size - 1}")
