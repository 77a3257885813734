"""How free a language's word order is, as numbers from its treebank. The entropies follow Futrell et al. 2015."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from glotlab.order.rules import is_projective
from glotlab.text.treebank import Tree, Word

NOMINAL = {"NOUN", "PROPN"}  # Pronouns and clitics are left out, because they often follow other rules than nouns.
# Universal Dependencies fixes the direction of these, or attaches them by convention, so they say nothing about order.
BY_CONVENTION = {"appos", "conj", "fixed", "flat", "goeswith", "list", "punct", "reparandum"}
MEASURES = ("subject_object_entropy", "head_direction_entropy", "dependency_length")


def measure_freedom(trees: Iterable[Tree]) -> dict[str, float]:
    """The `MEASURES`, and the counts behind them. A measure is NaN if no sentence has what it needs.

    `subject_object_entropy` is that of the subject coming before or after the object, in clauses where both are nouns.
    `head_direction_entropy` is that of a dependent coming before or after its head, given their relation. Both are in
    bits, from 0 for a fixed order to 1 for a coin toss. `dependency_length` is the mean distance in words to the head.
    """
    subject_first = Counter[bool]()
    head_first: defaultdict[str, Counter[bool]] = defaultdict(Counter)
    lengths = Counter[int]()
    sentences = non_projective = 0
    for words in (tree.words for tree in trees if tree.is_parsed):
        sentences += 1
        non_projective += not is_projective(words)
        subject_first.update(_subjects_first(words))
        for place, word in enumerate(words):
            relation = word.deprel.partition(":")[0]
            if word.head is not None and relation != "punct":
                lengths[abs(word.head - place)] += 1
                if relation not in BY_CONVENTION:
                    head_first[relation][word.head < place] += 1
    return {
        "subject_object_entropy": _conditional_entropy([subject_first]),
        "head_direction_entropy": _conditional_entropy(head_first.values()),
        "dependency_length": sum(n * length for length, n in lengths.items()) / (lengths.total() or math.nan),
        "sentences": sentences,
        "transitive_clauses": subject_first.total(),
        "non_projective": non_projective,
    }


def _subjects_first(words: Sequence[Word]) -> list[bool]:
    """For each head with a noun as its subject and a noun as its object, whether the subject comes first."""
    places: dict[str, dict[int | None, int]] = {"nsubj": {}, "obj": {}}
    for place, word in enumerate(words):
        if word.upos in NOMINAL and (relation := word.deprel.partition(":")[0]) in places:
            places[relation][word.head] = place
    return [subject < places["obj"][head] for head, subject in places["nsubj"].items() if head in places["obj"]]


def _conditional_entropy(conditions: Iterable[Counter[bool]]) -> float:
    """The mean of each condition's entropy in bits, weighted by how often it occurs."""
    cases = [(count, counts.total()) for counts in conditions for count in counts.values()]
    total = sum(count for count, _ in cases)
    return sum(count * math.log2(size / count) for count, size in cases) / total if total else math.nan
