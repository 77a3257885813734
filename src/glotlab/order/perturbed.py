"""Apply any perturbation to a language's text, and say how much of the text it changes.

Most perturbations only reorder, so a `Permuter` describes them. A rule that adds or changes words, or skips sentences,
gives a text of its own. The rules that share a control form a family with it, and get the sentences that none skips.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from glotlab.arrays import Flags, Ints
from glotlab.errors import InputError
from glotlab.messages import Routine
from glotlab.order.markers import CONTROLS, MARKER_RULES, TOKEN_MOVES
from glotlab.order.permutations import Permuter, keyed_streams, reordered_sentences
from glotlab.order.perturbations import is_by_length_or_sentence
from glotlab.order.rules import Applied, Rule, apply_rule, control_of, is_projective, tree_rule, words_of
from glotlab.order.variants import Variant
from glotlab.seeds import stream
from glotlab.text.tokens import Tokens, word_counts
from glotlab.text.treebank import Tree, Word


@dataclass(frozen=True, eq=False)
class Perturbed:
    """A variant of a text: `permuter` applied to `splits`."""

    permuter: Permuter
    splits: Mapping[str, Sequence[str]]  # The text's own sentences, unless the rule rewrites them.
    control: str = "original"  # The perturbation that its ΔS is measured against. A control is its own.
    kept: Mapping[str, Flags] = field(default_factory=dict)  # Which sentences are left, if the rule rewrites them.
    markers: tuple[str, ...] = ()  # Those of its whole family, so that all have one vocabulary.

    @property
    def is_rewritten(self) -> bool:
        return bool(self.kept)

    def in_place(self, values: Any) -> Any:
        """From a value for each test sentence that was kept, one for each of the text's. The others get 0."""
        if not self.is_rewritten:
            return values
        whole = np.zeros(len(self.kept["test"]), values.dtype)
        whole[self.kept["test"]] = values
        return whole

    def test_words(self, test: Tokens) -> list[list[str]]:
        """The test sentences as the model reads them. A word whose tokens were parted stands at its first one."""
        _, firsts = np.unique(self.permuter.token_words(test, "test"), return_index=True)
        return [sentence.split() for sentence in reordered_sentences(self.splits["test"], np.argsort(firsts))]


class Perturber:
    """Gives each variant of one text. A rule is applied once for each seed, to all of the splits.

    `rules` has the user's own by name, and `clean_word` cleans a word that one of them adds. A text of one split
    may have `keys`, as a `Permuter` may.
    """

    def __init__(
        self,
        language: str,
        splits: Mapping[str, Sequence[str]],
        trees: Mapping[str, Sequence[Tree]],
        rules: Mapping[str, Rule],
        clean_word: Callable[[str], str],
        note: Callable[[str], None],
        keys: Sequence[str] = (),
    ) -> None:
        self.keys = keys
        self.language, self.splits, self.trees, self.clean_word, self.note = language, splits, trees, clean_word, note
        self.own_rules, self.rules, self.controls = rules, {**MARKER_RULES, **rules}, dict(CONTROLS)
        for name, rule in rules.items():
            if control := control_of(name, rule):
                self.rules[control.name] = control.rule
                for member in name, control.name:
                    if self.controls.setdefault(member, control.name) != control.name:
                        raise InputError(f"the perturbation {member} is a control, and so cannot have one of its own")
        self._applied: dict[tuple[str, int], dict[str, Applied]] = {}
        self._crossing: int | None = None
        self._variants: dict[Variant, Perturbed] = {}

    def __call__(self, variant: Variant) -> Perturbed:
        if variant not in self._variants:
            self._variants[variant] = self._perturb(variant)
        return self._variants[variant]

    def changes(self, variant: Variant, read: Sequence[Sequence[str]]) -> "Changes":
        """How far each test sentence is from the control's. `read` has their words as the model reads them."""
        perturbed = self(variant)
        control = self(Variant(perturbed.control, None, variant.seed))
        of_control = [sentence.split() for sentence in control.permuter.permute_words(control.splits["test"], "test")]
        return Changes(*map(perturbed.in_place, changes(read, of_control)))

    def _perturb(self, variant: Variant) -> Perturbed:
        if is_by_length_or_sentence(name := variant.perturbation):
            return Perturbed(Permuter(variant, self.language, keys=self.keys), self.splits)
        control = self.controls.get(name)
        moves_tokens = variant.unit == "subword" and name in TOKEN_MOVES
        applied = self._apply(control if control and moves_tokens else name, variant.seed)
        if control or any(own.rewritten for own in applied.values()):
            return self._rewritten(variant, applied, moves_tokens)

        if all((np.diff(own.order) == 1).all() for own in applied.values()) and name != "projective":
            self.note(f"the perturbation {name} moves no word of this text, so it gives the original order")
        elif name not in self.own_rules:
            self._note_crossing_arcs()
        given = {split: own.order for split, own in applied.items()}
        return Perturbed(Permuter(variant, self.language, given=given), self.splits)

    def _rewritten(self, variant: Variant, applied: Mapping[str, Applied], moves_tokens: bool) -> Perturbed:
        name, control = variant.perturbation, self.controls.get(variant.perturbation)
        # A built-in family skips just what its control does.
        members = [one for one, its in self.controls.items() if its == control and (one not in CONTROLS or one == its)]
        family = [applied, *(self._apply(member, variant.seed) for member in members)]
        splits, kept = {}, {}
        for split, sentences in self.splits.items():
            skipped = [number for one in family for number, text in one[split].rewritten.items() if not text]
            if skipped and not control:
                raise InputError(
                    f"the perturbation {name} returned None, which skips sentences. It then needs a control: set "
                    f'`{name.rpartition(":")[2]}.control` to "original", or to another function'
                )
            kept[split] = np.ones(len(sentences), bool)
            kept[split][skipped] = False
            if not kept[split].any():
                raise InputError(f"the perturbation {name} and its control leave no sentence of the {split} text")
            reordered = reordered_sentences(sentences, applied[split].order)
            written = (applied[split].rewritten.get(number, text) for number, text in enumerate(reordered))
            splits[split] = list(compress(written, kept[split]))

        markers = tuple(sorted({marker for one in family for own in one.values() for marker in own.markers}))
        if name in CONTROLS and not markers:
            self.note(f"the perturbation {name} finds no verb with Person=3, Tense=Pres, VerbForm=Fin and a Number")
        in_place = {split: np.arange(word_counts(own).sum()) for split, own in splits.items()}
        permuter = Permuter(variant, self.language, given={} if moves_tokens else in_place)
        return Perturbed(permuter, splits, control or "original", kept, markers)

    def _apply(self, name: str, seed: int) -> dict[str, Applied]:
        if not (rule := self.rules.get(name) or tree_rule(name)):
            raise InputError(f"the perturbation {name} is not built in, and its function was not given")
        if (name, seed) not in self._applied:
            if self.keys:
                rule = partial(_with_own_draws, rule, keyed_streams(seed, self.language, self.keys))
            self._applied[name, seed] = {
                split: apply_rule(
                    rule,
                    name,
                    words_of(sentences, self.trees.get(split)),
                    stream("words", seed, self.language, split),
                    self.clean_word,
                )
                for split, sentences in self.splits.items()
            }
        return self._applied[name, seed]

    def _note_crossing_arcs(self) -> None:
        """The arcs are counted once, and not for each rule."""
        if self._crossing is None:
            self._crossing = sum(not is_projective(tree.words) for own in self.trees.values() for tree in own)
            if self._crossing:
                share = f"{self._crossing:,} of {sum(map(len, self.trees.values())):,} sentences are not projective"
                self.note(
                    Routine(f"{share}. Any that a tree perturbation changes becomes so. `projective` does only that.")
                )


def _with_own_draws(
    rule: Rule, streams: Iterator[np.random.Generator], words: Sequence[Word], rng: np.random.Generator
) -> Sequence[int | str | Word] | None:
    return rule(words, next(streams))


class Changes(NamedTuple):
    """For each sentence, how far a rule's version is from its control's."""

    changed: Ints  # The words that are not in the longest subsequence that the two share.
    compared: Ints  # The words of the longer of the two.


def changes(sentences: Sequence[Sequence[str]], controls: Sequence[Sequence[str]]) -> Changes:
    pairs = list(zip(sentences, controls, strict=True))
    compared = np.array([max(map(len, pair)) for pair in pairs])
    return Changes(compared - [_longest_shared(*pair) for pair in pairs], compared)


def _longest_shared(first: Sequence[str], second: Sequence[str]) -> int:
    """The length of the longest common subsequence (Hunt and Szymanski 1977)."""
    places = defaultdict(list)
    for place, word in enumerate(second):
        places[word].append(place)
    ends: list[int] = []  # The earliest place at which a common subsequence of each length can end.
    for word in first:
        for place in reversed(places[word]):
            length = bisect_left(ends, place)
            ends[length : length + 1] = [place]
    return len(ends)
