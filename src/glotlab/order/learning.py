"""The one routine from a language's text to its surprisal: tokenize, permute, fit and score.

The stages, `glotlab curve` and `glotlab plan` all take their tasks from here. They differ only in how they run them.
"""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from glotlab.arrays import Floats
from glotlab.learners.protocol import Diverged, Fitted, Learner, SavedState, TrainingData
from glotlab.order.permutations import Permuter, format_table
from glotlab.order.variants import Model
from glotlab.seeds import stream
from glotlab.text.cleaning import CleaningConfig
from glotlab.text.tokenizer import encode, parse_tokenizer
from glotlab.text.tokens import Ints, Tokens, starts


@dataclass(frozen=True, eq=False)
class TokenizedCorpus:
    """What all variants of one language and vocabulary size share."""

    cleaning: CleaningConfig
    text_sha256: Mapping[str, str]  # The SHA-256 of each split's file, such as train.txt.
    tokenizer_json: str
    vocab_size: int  # The size that the tokenizer reached.
    splits: Mapping[str, Tokens]

    @cached_property
    def tokens_sha256(self) -> dict[str, str]:
        return {name: text.sha256() for name, text in self.splits.items()}


class Task(NamedTuple):
    """All that decides one model. Submit its fields as separate arguments, so that a cluster gets the corpus once."""

    corpus: TokenizedCorpus
    learner: Learner[Any]
    permuter: Permuter

    def permutation_table(self) -> str:
        """The order of every length that a sentence may have, as TSV."""
        longest = self.corpus.cleaning.max_words
        if self.permuter.variant.unit == "subword":
            longest = max(int(text.lengths.max()) for text in self.corpus.splits.values())
        return format_table(self.permuter.table(range(1, longest + 1)))


@dataclass(frozen=True)
class Scores:
    vocab_size: int  # The size that the tokenizer reached.
    lengths: Ints  # Each test sentence's tokens, without its end token.
    nats: Floats  # Each test sentence's surprisal, with its end token.


@dataclass(frozen=True, eq=False)
class LanguageData:
    language: str  # It keys the random draws, so no two languages of a study may share it.
    splits: Mapping[str, Sequence[str]]  # The cleaned sentences of train, validation and test.
    cleaning: CleaningConfig
    tokenizers: Mapping[int, str]  # As JSON, by the size asked for.

    def tokenize(self, vocab_asked: int) -> TokenizedCorpus:
        tokenizer = parse_tokenizer(tokenizer_json := self.tokenizers[vocab_asked])
        splits = {name: encode(tokenizer, sentences) for name, sentences in self.splits.items()}
        return TokenizedCorpus(self.cleaning, self._sha256, tokenizer_json, tokenizer.get_vocab_size(), splits)

    def tasks(self, models: Sequence[Model], learners: Mapping[str, Learner[Any]]) -> Iterator[dict[Model, Task]]:
        """The models' tasks, for one vocabulary size at a time, so that only one tokenized corpus is in memory."""
        for size in dict.fromkeys(model.vocab_asked for model in models):
            corpus = self.tokenize(size)
            yield {
                model: Task(corpus, learners[model.learner], self._permuter(model, corpus))
                for model in models
                if model.vocab_asked == size
            }

    def _permuter(self, model: Model, corpus: TokenizedCorpus) -> Permuter:
        return Permuter(model.variant, self.language).drawn_for(corpus.splits)

    @cached_property
    def _sha256(self) -> dict[str, str]:
        return {
            name: hashlib.sha256("\n".join([*lines, ""]).encode()).hexdigest() for name, lines in self.splits.items()
        }


def fit(
    corpus: TokenizedCorpus, learner: Learner[Any], permuter: Permuter, state: SavedState | None = None
) -> Fitted[Any]:
    train, validation = (permuter.permute(corpus.splits[name], name) for name in ("train", "validation"))
    # The stream's name leaves θ out: all variants of a language and seed share initial weights and batch order.
    rng = stream("training", permuter.variant.seed, permuter.language)
    try:
        return learner.fit(TrainingData(train, validation, corpus.vocab_size, rng), state)
    except Diverged as error:
        variant = f"{permuter.language} {permuter.variant.name}, {corpus.vocab_size:,} entries"
        raise Diverged(f"{variant}: {error}") from None


def sentence_nats(learner: type[Learner[Any]], model: object, permuter: Permuter, test: Tokens) -> Floats:
    """Each test sentence's surprisal, in the order that the model learned."""
    return np.add.reduceat(learner.score(model, permuter.permute(test, "test")), starts(test.lengths + 1))


def surprisal(corpus: TokenizedCorpus, learner: Learner[Any], permuter: Permuter) -> Floats:
    """Fit a model that need not be kept, and return each test sentence's surprisal under it."""
    return sentence_nats(type(learner), fit(corpus, learner, permuter).model, permuter, corpus.splits["test"])


def fit_and_score(executor: Executor, tasks: Mapping[Model, Task]) -> dict[Model, Floats]:
    running = {model: executor.submit(surprisal, *task) for model, task in tasks.items()}
    return {model: future.result() for model, future in running.items()}


def sentence_scores(
    data: LanguageData,
    models: Sequence[Model],
    learners: Mapping[str, Learner[Any]],
    run: Callable[[Mapping[Model, Task]], Mapping[Model, Floats]],
) -> dict[Model, Scores]:
    """The models' scores, in their order. `run` returns what `fit_and_score` would, and may take it from a store."""
    scores = {}
    for tasks in data.tasks(models, learners):
        for model, nats in run(tasks).items():
            corpus = tasks[model].corpus
            scores[model] = Scores(corpus.vocab_size, corpus.splits["test"].lengths, nats)
    return {model: scores[model] for model in models}
