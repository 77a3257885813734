"""A repeat's own split: the study's way of splitting, with another seed, and a tokenizer that is trained anew."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from glotlab.errors import naming
from glotlab.text.corpus import Corpora, Corpus, load_corpus
from glotlab.text.tokenizer import train_tokenizers
from glotlab.text.trees import Tree

KEEPS_ITS_SPLITS = "keeps its own splits in every repeat, so its intervals leave out the split"
UNUSED = ("surplus", "held_out_document")  # The lines that one split leaves out, and another may draw.


class Redrawn(NamedTuple):
    """What a repeat has of its own. The fields are those of `LanguageData`."""

    splits: Mapping[str, Sequence[str]]
    tokenizers: Mapping[int, str]
    trees: Mapping[str, Sequence[Tree]]


def redraw_corpus(language: str, corpora: Corpora, languages: Sequence[str], repeat: int) -> Corpus:
    """The splits that the study would have if the seed of its split were higher by `repeat`.

    Larger held-out documents may leave a repeat less training text than the study has, which must not stop the run.
    """
    split = replace(corpora.split, seed=corpora.split.seed + repeat, allow_short=True)
    with naming(f"the split of seed {repeat}"):
        return load_corpus(language, replace(corpora, split=split), languages)  # type: ignore[type-var]


def redraw(language: str, corpora: Corpora, languages: Sequence[str], sizes: Collection[int], repeat: int) -> Redrawn:
    """The study's own tokenizer would not do, since it has seen most of a repeat's test sentences."""
    corpus = redraw_corpus(language, corpora, languages, repeat)
    return Redrawn(corpus.splits, train_tokenizers(corpus.splits["train"], sizes), corpus.trees)


def corpus_size(kept: int, dropped: Mapping[str, int]) -> int:
    """The number of sentences that splits are drawn from, given how many one draw kept and why it dropped others."""
    return kept + sum(dropped.get(reason, 0) for reason in UNUSED)


@dataclass(frozen=True)
class Repeats:
    """A way to the further splits of a corpus."""

    draw: Callable[[int], Redrawn]
    corpus_size: int

    @classmethod
    def in_memory(
        cls, corpus: Corpus, language: str, corpora: Corpora, languages: Sequence[str], sizes: Collection[int]
    ) -> "Repeats | None":
        """None for a corpus that comes with its own splits, which are never redrawn."""
        if corpus.unit == "file":
            return None
        size = corpus_size(sum(map(len, corpus.splits.values())), corpus.dropped)
        return cls(partial(redraw, language, corpora, languages, sizes), size)
