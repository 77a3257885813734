"""Perturbations that see the words: those of the tree, the user's own function, and a reordered copy of the corpus.

A rule is applied once, in the process that plans the work. Workers and keys get only the orders that it gave, so a rule
needs no pickling, and editing one retrains exactly the models whose text it changes.
"""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral
from pathlib import Path

import numpy as np

from glotlab.arrays import Ints
from glotlab.errors import InputError, naming
from glotlab.order.perturbations import NAMES, is_by_length_or_sentence
from glotlab.order.syntax import TREE_RULES, Rule, tree_rule
from glotlab.text.treebank import Tree, Word
from glotlab.text.words import with_spaces
from glotlab.usercode import REFERENCE, users_faults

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
    """Its name in tables. That of the user's own leaves out the folder, so that moving the file costs no model."""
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
    """For each place in the permuted corpus, the number of the word that goes there."""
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

    Both are cleaned already, and each sentence of the copy comes with its place, for messages. Where the corpus repeats
    a sentence and the copy orders it in several ways, one of those is drawn.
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
    # A treebank's word may hold a space, which a copy in plain text writes as any other.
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
    is_indices = isinstance(order, list) and all(isinstance(x, Integral) and not isinstance(x, bool) for x in order)
    if not (isinstance(order, list) and is_indices and sorted(order) == list(range(size))):
        shown = [int(place) for place in order] if isinstance(order, list) and is_indices else order
        raise InputError(f"it returned {str(shown)[:200]}, which is not a permutation of the indices 0 to {size - 1}")
