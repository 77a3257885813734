"""The perturbations that look at a sentence's words: tree rules, the user's own function, and a reordered copy.

A tree rule moves whole subtrees, so a phrase stays together. That makes every result projective: where arcs cross, the
words of each subtree are first brought together. `projective` does only that, and so is the control for it.

A rule is applied once, in the process that plans the work. Workers and model keys get only the text that it gave. So
a rule need not be pickled, and editing one retrains exactly the models whose text it changes.
"""

import math
import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from glotlab.arrays import Ints, starts
from glotlab.errors import InputError, naming
from glotlab.order.markers import CONTROLS, MARKER_RULES, TOKEN_MOVES
from glotlab.order.perturbations import NAMES, is_by_length_or_sentence
from glotlab.order.variants import Unit, Variant
from glotlab.text.treebank import Tree, Word
from glotlab.text.words import INNER_SPACE, with_spaces
from glotlab.usercode import REFERENCE, UserCode, users_faults

# A rule gets a sentence's words and a generator. It returns the words' new order as indices from 0; or the new sentence
# as words, indices and strings; or None, to skip the sentence.
Rule = Callable[[Sequence[Word], np.random.Generator], Sequence[int | str | Word] | None]
MARKER = re.compile(r"<[^\s<>]+>|\[[^\s\[\]]+\]|[🄰-🅉]")  # A string like this that a rule returns is a single token.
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

    def arrange(head: int, dependents: list[int]) -> list[int]:
        rng.shuffle(family := [head, *dependents])
        return family

    return _linearize(words, arrange)


def swap(relation: str, words: Sequence[Word], rng: np.random.Generator) -> list[int]:
    """Mirror the dependents with this relation around their head: `the big red house` becomes `the house red big`.

    A dependent that was the k-th from its head on one side becomes the k-th on the other, before any that was there.
    A relation includes its subtypes, so `nmod` moves `nmod:poss` too. A sentence without it is left as it is.
    """
    subtype = f"{relation}:"
    moves = [word.head is not None and (word.deprel == relation or word.deprel.startswith(subtype)) for word in words]

    def arrange(head: int, dependents: list[int]) -> list[int]:
        family = sorted([head, *dependents])
        if not any(map(moves.__getitem__, dependents)):
            return family
        offsets: dict[int, float] = {member: place for place, member in enumerate(family, -family.index(head))}
        for member in filter(moves.__getitem__, dependents):
            offsets[member] = math.copysign(0.5, offsets[member]) - offsets[member]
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
    dependents: defaultdict[int | None, list[int]] = defaultdict(list)
    for place, word in enumerate(words):
        dependents[word.head].append(place)
    if len(waiting := dependents.pop(None, [])) != 1:
        raise InputError("it needs a dependency tree, and this sentence has none. Give a parsed treebank in CoNLL-U")
    order = []
    while waiting:
        # A head comes up twice: first for its whole subtree, and then, with its dependents taken, for itself.
        if (place := waiting.pop()) in dependents:
            waiting += reversed(arrange(place, dependents.pop(place)))
        else:
            order.append(place)
    return order


COPY = "copy:"
CHOICES = (
    f"{NAMES}; marked_reverse or marked_partial_reverse; "
    f"for a treebank word_hop, token_hop, {', '.join(TREE_RULES)} or swap_amod with any relation; "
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
    return is_by_length_or_sentence(name) or tree_rule(name) is not None or name in MARKER_RULES


def function_name(rule: Rule) -> str:
    """The name in tables of a function that is given in Python. A built-in one's name gets the prefix own_."""
    name = getattr(rule, "__name__", type(rule).__name__).strip("<>")
    return f"own_{name}" if is_built_in(name) else name


class Control(NamedTuple):
    name: str
    rule: Rule


def control_of(name: str, rule: Rule) -> Control | None:
    """What the attribute `control` of the user's rule names: a function, "original" or a built-in rule.

    A built-in one gets a name of its own, since it learns only the sentences that the user's rule keeps.
    """
    if (control := getattr(rule, "control", None)) is None:
        return None
    if callable(control):
        file, colon, _ = name.rpartition(":")
        return Control(
            f"{file}:{getattr(control, '__name__', 'control').strip('<>')}" if colon else function_name(control),
            control,
        )
    known: dict[str, Rule] = {"original": lambda words, rng: words, **MARKER_RULES}
    if isinstance(control, str) and control != "token_hop" and (built_in := known.get(control) or tree_rule(control)):
        return Control(f"{control}_control", built_in)
    raise InputError(f'the control of {name} is {control!r}, but must be a function, "original" or a built-in rule')


def variants_of(perturbations: Mapping[str, str | Rule], seed: int, unit: Unit = "word") -> list[Variant]:
    """The variants of these perturbations, by their names, each after its control unless that is the original order."""
    variants = []
    for name, given in perturbations.items():
        if isinstance(given, str) and REFERENCE.fullmatch(given):
            with suppress(InputError):  # A file that cannot be loaded is reported where its rule is applied.
                given = UserCode.read(given).load()
        control = control_of(name, given) if callable(given) else None
        if control_name := control.name if control else CONTROLS.get(name):
            variants.append(Variant(control_name, None, seed))
        variants.append(Variant(name, None, seed, unit_of(name, unit)))
    return list(dict.fromkeys(variants))


def unit_of(name: str, asked: Unit) -> Unit:
    """What a perturbation moves. The original order, the hops and their controls each have just one unit."""
    if name == "token_hop":
        return "subword"
    if name == "original" or (name in MARKER_RULES and name not in TOKEN_MOVES):
        return "word"
    if asked == "subword" and not is_by_length_or_sentence(name) and name not in TOKEN_MOVES:
        raise InputError(f"the perturbation {name} sees whole words, so it cannot move subwords")
    return asked


def words_of(sentences: Sequence[str], trees: Sequence[Tree] | None) -> Iterator[list[Word]]:
    """In plain text a word has a form and nothing else: its tags are empty, and its head is None."""
    if trees:
        return (tree.words for tree in trees)
    return ([Word(with_spaces(form), "", "", None, "") for form in sentence.split()] for sentence in sentences)


class Applied(NamedTuple):
    """What a rule did to a text."""

    order: Ints  # For each place in the permuted text, the index of its word. A rewritten sentence keeps its order.
    rewritten: dict[int, str]  # By their numbers, the sentences that were more than reordered. A skipped one is empty.
    markers: set[str]


def apply_rule(
    rule: Rule,
    name: str,
    sentences: Iterable[Sequence[Word]],
    rng: np.random.Generator,
    clean_word: Callable[[str], str] = str,
) -> Applied:
    """Apply the rule to each sentence. `clean_word` cleans the words that it adds, other than markers."""
    places, sizes, rewritten, markers = array("i"), array("i"), {}, set[str]()
    for number, words in enumerate(sentences):
        try:
            with users_faults("it"):
                result = rule(list(words), rng)  # A rule that sorts its argument in place must not change the original.
                result = list(result) if isinstance(result, Iterable) and not isinstance(result, str) else result
            items, is_order = ([], False) if result is None else _indices_and_strings(result, words)
        except InputError as error:
            sentence = " ".join(word.form for word in words)
            raise InputError(f"the perturbation {name}: {error}. The sentence is {sentence!r}") from error
        if not is_order:
            markers.update(item for item in items if isinstance(item, str) and MARKER.fullmatch(item))
            rewritten[number] = " ".join(filter(None, [_written(item, words, markers, clean_word) for item in items]))
        places.extend(items if is_order else range(len(words)))
        sizes.append(len(words))
    order, lengths = np.array(places, np.intc), np.array(sizes, np.intc)
    order += np.repeat(starts(lengths), lengths)
    return Applied(order, rewritten, markers)


def _written(item: int | str, words: Sequence[Word], markers: set[str], clean_word: Callable[[str], str]) -> str:
    if isinstance(item, int):
        return words[item].form.replace(" ", INNER_SPACE)
    return item if item in markers else clean_word(item)


def _indices_and_strings(result: Any, words: Sequence[Word]) -> tuple[list[Any], bool]:
    """A rule's result, with the index of each word that it kept, and whether it only reorders the words.

    Indices alone must be a permutation.
    """
    indices, shown = range(len(words)), result
    if isinstance(result, list) and result:
        items = result
        if not (are_ints := set(map(type, result)) == {int}):  # They are, in by far the commonest case.
            place_of = dict(zip(map(id, words), indices, strict=True))
            items = [
                place_of.get(id(item), item.form) if isinstance(item, Word) else int(item) if _is_index(item) else item
                for item in result
            ]
        if (are_ints or set(map(type, items)) == {int}) and sorted(items) == list(indices):
            return items, True
        if all(map(_is_index, result)):
            shown = items  # NumPy's integers would be shown with their type.
        elif all(isinstance(item, str) or (type(item) is int and item in indices) for item in items):
            return items, False
    raise InputError(
        f"it returned {str(shown)[:200]}, which is not a permutation of the indices 0 to {len(words) - 1}, "
        "a list of words, or None"
    )


def _is_index(item: object) -> bool:
    return type(item) is int or (isinstance(item, Integral) and not isinstance(item, bool))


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
