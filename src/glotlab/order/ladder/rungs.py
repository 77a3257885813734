"""The ladder's settings, and the text and models of each rung."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from glotlab.errors import InputError, naming
from glotlab.learners.registry import NGRAM, learner_class
from glotlab.order.grid import Curve
from glotlab.order.learning import LanguageData
from glotlab.order.variants import ModelSpec
from glotlab.settings import require, require_at_least
from glotlab.text.corpus import Corpus, CorpusConfig
from glotlab.text.splitting import sample_given
from glotlab.text.tokens import SMALLEST_VOCABULARY, train_tokenizers


@dataclass(frozen=True)
class Rung:
    sentences: int  # The size of the training split.
    vocab_size: int | None = None  # None means the study's size.
    settings: dict[str, Any] = field(default_factory=dict)  # What differs from the learner's section of params.yaml.

    def __post_init__(self) -> None:
        require_at_least(self, sentences=1)
        is_possible = self.vocab_size is None or self.vocab_size >= SMALLEST_VOCABULARY
        require(self, "vocab_size", is_possible, f"null, or at least {SMALLEST_VOCABULARY}")


@dataclass(frozen=True)
class LadderConfig:
    enabled: bool
    learner: str
    thetas: tuple[float, ...]
    seeds: tuple[int, ...]
    rungs: tuple[Rung, ...]

    def __post_init__(self) -> None:
        with naming("learner"):
            learner_class(self.learner)
        has_pair = any(theta > 0 and -theta in self.thetas for theta in self.curve.thetas)
        require(self, "thetas", has_pair and 0 in self.thetas, "a list with 0, and with one or more θ in both signs")
        require(self, "seeds", bool(self.seeds), "one or more numbers")
        require(self, "rungs", bool(self.rungs) or not self.enabled, "one or more, such as {sentences: 1600}")
        sizes = [rung.sentences for rung in self.rungs]
        if any(low > high for low, high in pairwise(sizes)):
            raise InputError(f"rungs have {sizes} sentences, but must be in ascending order")

    @property
    def curve(self) -> Curve:
        return Curve(self.thetas, self.seeds, redraw_split=False)

    def models(self, vocab_size: int) -> list[ModelSpec]:
        """The models of one language and rung, with the n-gram's beside them. No question needs the exact reversal."""
        variants = [variant for variant in self.curve.variants() if variant.perturbation != "reverse"]
        learners = dict.fromkeys([self.learner, NGRAM])
        return [ModelSpec(learner, vocab_size, variant) for learner in learners for variant in variants]


def rung_data(language: str, corpus: Corpus, config: CorpusConfig, sentences: int, vocab_size: int) -> LanguageData:
    """Each rung has a tokenizer of its own, which has seen no more text than its models."""
    splits = rung_splits(corpus, sentences)
    tokenizers = train_tokenizers(splits["train"], [vocab_size])
    return LanguageData(language, splits, config.cleaning, tokenizers, spelling=config.language_of(language))


def rung_splits(corpus: Corpus, sentences: int) -> Mapping[str, Sequence[str]]:
    """The same held-out splits at every rung, and a training split that includes those of the rungs below.

    A drawn training split is in random order, and its start is what a study of that size draws. So a rung shares its
    models with such a study. The user's own training file may be in any order, and is sampled.
    """
    train = corpus.splits["train"]
    if corpus.unit == "file":
        train = [train[place] for place in sample_given(len(train), sentences)]
    return corpus.splits | {"train": train[:sentences]}
