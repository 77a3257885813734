"""Repeats of a study. Each splits the corpus again with another seed, and trains its own tokenizers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from glotlab.errors import naming
from glotlab.text.corpus import Corpus
from glotlab.text.splitting import SplitConfig
from glotlab.text.treebank import Tree

KEEPS_ITS_SPLITS = "keeps its own splits in every repeat, so its intervals leave out the split"
UNUSED = ("surplus", "held_out_document")  # Reasons for dropping a line that another split could use.

Splitter = Callable[[SplitConfig], Corpus]  # It splits one language's text.


class SplitText(NamedTuple):
    """The fields of `LanguageData` that differ between repeats."""

    splits: Mapping[str, Sequence[str]]
    tokenizers: Mapping[int, str]
    trees: Mapping[str, Sequence[Tree]]


@dataclass(frozen=True)
class Repeats:
    """The other splits of a corpus. `draw` makes or reads one by its number, only when it is needed."""

    draw: Callable[[int], SplitText]
    corpus_size: int


def redraw_corpus(splitter: Splitter, split: SplitConfig, repeat: int) -> Corpus:
    """The splits that the study would have if the seed of its split were higher by `repeat`.

    Larger held-out documents may leave a repeat less training text than the study has, which must not stop the run.
    """
    with naming(f"the split of seed {repeat}"):
        return splitter(replace(split, seed=split.seed + repeat, allow_short=True))


def corpus_size(kept: int, dropped: Mapping[str, int]) -> int:
    """The number of sentences that splits are drawn from, given how many one draw kept and why it dropped others."""
    return kept + sum(dropped.get(reason, 0) for reason in UNUSED)
