"""The one routine from a language's text to its surprisal: tokenize, permute, fit and score.

`language_data` builds what a language's models share, `LanguageData.tasks` adds each model's learner and word order,
and `surprisal` fits and scores one task. The stages, `glotlab curve`, `glotlab plan` and the ladder all go this way.
They differ only in where the text comes from, and in how they run the tasks.
"""

import hashlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from glotlab.arrays import Floats, Ints, starts
from glotlab.learners.protocol import Diverged, Fitted, HistoryRow, Learner, SavedState, TrainingData
from glotlab.order.permutations import Permuter, format_table
from glotlab.order.perturbations import is_by_length_or_sentence
from glotlab.order.perturbed import Changes, Perturber
from glotlab.order.repeats import Repeats, SplitText, corpus_size
from glotlab.order.rules import Rule
from glotlab.order.variants import ModelSpec, Variant
from glotlab.seeds import stream
from glotlab.text.cleaning import Cleaner, CleaningConfig
from glotlab.text.corpus import Corpus
from glotlab.text.tokens import (
    NumberedWords,
    Sentences,
    Tokens,
    encode_words,
    parse_tokenizer,
    train_tokenizers,
    with_markers,
)
from glotlab.text.treebank import Tree


@dataclass(frozen=True, eq=False)
class TokenizedCorpus:
    """What all variants of one language and vocabulary size share."""

    cleaning: CleaningConfig
    spelling: str  # The language whose spelling the cleaning followed, or nothing.
    text_sha256: Mapping[str, str]  # The SHA-256 of each split's file, such as train.txt.
    tokenizer_json: str
    vocab_size: int  # The size that the tokenizer reached.
    splits: Mapping[str, Tokens]

    @cached_property
    def tokens_sha256(self) -> dict[str, str]:
        return {name: text.sha256() for name, text in self.splits.items()}


class TrainingTask(NamedTuple):
    """The data, learner and word order of one model.

    Submit the fields as separate arguments, so that a cluster is sent the corpus only once.
    """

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
    """A model's surprisal on its test split. A sentence that its rule skips has no tokens and no nats."""

    vocab_size: int  # The size that the tokenizer reached.
    tokens: Ints  # Each sentence's tokens in the model's order, with its end token if that counts.
    nats: Floats  # Each sentence's surprisal.
    repeat: int = 0  # The split that was used. It is 0 also for a repeat of a corpus whose splits are fixed.
    sentences: Sequence[str] = ()  # A repeat's own test sentences.
    ngram_nats: Floats | None = None  # The same under the trigram, for a model that is compared with one.
    end_nats: Floats | float = 0  # The surprisal of each sentence's end token.
    by_word: Floats | None = None  # What `word_nats` gives, unless a rule has rewritten the words.
    control: str = "original"  # The perturbation that its ΔS is measured against.
    changes: Changes | None = None  # How far a rule's sentences are from the control's.


@dataclass(frozen=True, eq=False)
class LanguageData:
    """A language's splits, with all that is needed to turn them into the training data of any model."""

    language: str  # This name seeds the random draws, so no two languages of a study may share it.
    splits: Mapping[str, Sequence[str]]  # The cleaned sentences of train, validation and test.
    cleaning: CleaningConfig
    tokenizers: Mapping[int, str]  # As JSON, by the size asked for.
    trees: Mapping[str, Sequence[Tree]] = field(default_factory=dict)  # For each split, if the text is a treebank.
    rules: Mapping[str, Rule] = field(default_factory=dict)  # The user's own perturbations, by name.
    note: Callable[[str], None] = lambda text: None  # Receives remarks, such as that a rule moved no word.
    repeats: Repeats | None = None  # Without it, every repeat has these splits.
    repeat: int = 0  # The repeat that these splits belong to. 0 is the study's own split.
    spelling: str = ""  # The language whose spelling the cleaning followed, or nothing.
    end_token: bool = True  # Whether the end token counts in the scores. The models learn it either way.

    def of_repeat(self, repeat: int) -> "LanguageData":
        if not (repeat and self.repeats):
            return self
        return replace(self, **self.repeats.draw(repeat)._asdict(), note=self._note_once, repeats=None, repeat=repeat)

    def by_repeat(self, models: Sequence[ModelSpec]) -> Iterator[tuple["LanguageData", list[ModelSpec]]]:
        """Each split with the models that learn it. A repeat's text is in memory only while it is needed."""
        groups: dict[int, list[ModelSpec]] = {}
        for model in models:
            groups.setdefault(model.repeat if self.repeats else 0, []).append(model)
        for repeat, own in groups.items():
            yield self.of_repeat(repeat), own

    def with_tokenizers(self, tokenizers: Mapping[int, str]) -> "LanguageData":
        """The same text, which shares its numbered words with this one. This one's tokens are freed."""
        self._last_tokenized.clear()
        other = replace(self, tokenizers=tokenizers)
        vars(other).update(words=self.words, text_sha256=self.text_sha256)
        return other

    def tokenize(self, vocab_asked: int) -> TokenizedCorpus:
        if vocab_asked not in (last := self._last_tokenized):
            last.clear()
            tokenizer = parse_tokenizer(as_json := self.tokenizers[vocab_asked])
            splits = {name: encode_words(tokenizer, words) for name, words in self.words.items()}
            reached = tokenizer.get_vocab_size()
            last[vocab_asked] = TokenizedCorpus(
                self.cleaning, self.spelling, self.text_sha256, as_json, reached, splits
            )
        return last[vocab_asked]

    def tasks(
        self, models: Sequence[ModelSpec], learners: Mapping[str, Learner[Any]]
    ) -> Iterator[dict[ModelSpec, TrainingTask]]:
        """The models' tasks, by split and vocabulary size, so that only one tokenized corpus is in memory."""
        for data, own in self.by_repeat(models):
            yield from data._tasks(own, learners)

    def _tasks(
        self, models: Sequence[ModelSpec], learners: Mapping[str, Learner[Any]]
    ) -> Iterator[dict[ModelSpec, TrainingTask]]:
        for size in dict.fromkeys(model.vocab_asked for model in models):
            yield {model: self._task(model, learners[model.learner]) for model in models if model.vocab_asked == size}

    def _task(self, model: ModelSpec, learner: Learner[Any]) -> TrainingTask:
        text, perturbed = self, self.perturbed(model.variant)
        if perturbed.is_rewritten:
            tokenizer = with_markers(self.tokenizers[model.vocab_asked], perturbed.markers)
            text = replace(self, splits=perturbed.splits, tokenizers={model.vocab_asked: tokenizer})
        corpus = text.tokenize(model.vocab_asked)
        return TrainingTask(corpus, learner, perturbed.permuter.drawn_for(corpus.splits))

    @cached_property
    def perturbed(self) -> Perturber:
        """It holds no reference to `self`, which would keep a finished repeat in memory."""
        clean_word = Cleaner(self.cleaning, self.spelling).one_word
        return Perturber(self.language, self.splits, self.trees, self.rules, clean_word, self._note_once)

    @cached_property
    def words(self) -> dict[str, NumberedWords]:
        return {name: NumberedWords.of(sentences) for name, sentences in self.splits.items()}

    @cached_property
    def _last_tokenized(self) -> dict[int, TokenizedCorpus]:
        return {}

    @cached_property
    def _note_once(self) -> Callable[[str], None]:
        """`note`, which drops a remark that it has already passed on."""
        return cache(self.note)

    @cached_property
    def text_sha256(self) -> dict[str, str]:
        return {
            name: hashlib.sha256("\n".join([*lines, ""]).encode()).hexdigest() for name, lines in self.splits.items()
        }


def language_data(
    language: str,
    corpus: Corpus,
    cleaning: CleaningConfig,
    vocab_sizes: Collection[int],
    *,
    spelling: str,
    prefix_space: bool = True,
    end_token: bool = True,
    redraw: Callable[[int], Corpus] | None = None,
    read_tokenizers: Callable[[int], Mapping[int, str]] | None = None,
    rules: Mapping[str, Rule] | None = None,
    note: Callable[[str], None] = lambda text: None,
) -> LanguageData:
    """Give a split corpus its tokenizers, its repeats and the user's own perturbations.

    `redraw` returns the splits of a repeat, by its number. It is not used for a corpus that comes with its own splits.
    Each split gets tokenizers of its own, since the study's may have seen a repeat's test sentences. They are trained
    here, unless `read_tokenizers` returns them by the repeat's number.
    """

    def with_tokenizers(text: Corpus, repeat: int) -> SplitText:
        if read_tokenizers:
            return SplitText(text.splits, read_tokenizers(repeat), text.trees)
        return SplitText(
            text.splits, train_tokenizers(text.splits["train"], vocab_sizes, prefix_space=prefix_space), text.trees
        )

    repeats = None
    if redraw and corpus.unit != "file":
        size = corpus_size(sum(map(len, corpus.splits.values())), corpus.dropped)
        repeats = Repeats(lambda repeat: with_tokenizers(redraw(repeat), repeat), size)
    splits, tokenizers, trees = with_tokenizers(corpus, 0)
    return LanguageData(
        language,
        splits,
        cleaning,
        tokenizers,
        trees,
        rules or {},
        note,
        repeats,
        spelling=spelling,
        end_token=end_token,
    )


def other_choices(prefix_space: bool, end_token: bool) -> list[str]:
    """The choices of method that are not the default, for captions."""
    return ["no prefix space"] * (not prefix_space) + ["no end token in S"] * (not end_token)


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


def word_nats(score: Callable[[Sentences], Floats], permuter: Permuter, test: Tokens) -> Floats:
    """Each test word's surprisal in its original place, and after each sentence that of its end token.

    All other scores are sums of these. `score` gives a model's surprisal of each token.
    """
    permuted = permuter.permute(test, "test")
    return sum_by_word(score(permuted), permuter.token_words(test, "test"), permuted.lengths, test.sentence_words)


def sum_by_word(values: Floats, words: Ints, lengths: Ints, sentence_words: Ints) -> Floats:
    """From a value for each token and end token, one for each word and end token. `words` has each token's word."""
    ends = np.cumsum(lengths + 1) - 1
    sums = np.bincount(words, np.delete(values, ends), int(sentence_words.sum()))
    return np.insert(sums.astype(float, copy=False), np.cumsum(sentence_words), values[ends])


def sentence_sums(by_word: NDArray[Any], sentence_words: Ints) -> NDArray[Any]:
    """From a value for each word and end token, each sentence's total."""
    return np.add.reduceat(by_word, starts(sentence_words + 1))


def end_values(by_word: Floats, sentence_words: Ints) -> Floats:
    """From a value for each word and end token, those of the end tokens."""
    return by_word[np.cumsum(sentence_words + 1) - 1]


def score_fitted(task: TrainingTask, fitted: Fitted[Any]) -> Floats:
    """The `word_nats` of a model that has just been trained, computed on the device that trained it."""
    score = fitted.score or partial(task.learner.score, fitted.model)
    return word_nats(score, task.permuter, task.corpus.splits["test"])


def surprisal(corpus: TokenizedCorpus, learner: Learner[Any], permuter: Permuter) -> Floats:
    """Fit a model that need not be kept, and return its `word_nats`."""
    return _surprisal_and_history(corpus, learner, permuter)[0]


def _surprisal_and_history(
    corpus: TokenizedCorpus, learner: Learner[Any], permuter: Permuter
) -> tuple[Floats, Sequence[HistoryRow]]:
    fitted = fit(corpus, learner, permuter)
    return score_fitted(TrainingTask(corpus, learner, permuter), fitted), fitted.history


def fit_and_score(
    executor: Executor,
    tasks: Mapping[ModelSpec, TrainingTask],
    histories: dict[ModelSpec, Sequence[HistoryRow]] | None = None,
) -> dict[ModelSpec, Floats]:
    """Each model's `word_nats`. Its learning curves are put into `histories`, if that is given."""
    running = {model: executor.submit(_surprisal_and_history, *task) for model, task in tasks.items()}
    if histories is not None:
        histories |= {model: future.result()[1] for model, future in running.items()}
    return {model: future.result()[0] for model, future in running.items()}


# It returns what `fit_and_score` would.
Runner = Callable[[Mapping[ModelSpec, TrainingTask]], Mapping[ModelSpec, Floats]]


def sentence_scores(
    data: LanguageData,
    models: Sequence[ModelSpec],
    learners: Mapping[str, Learner[Any]],
    run: Runner,
) -> dict[ModelSpec, Scores]:
    """The models' scores, in their order. `run` may take them from a store."""
    scores = {}
    for text, own in data.by_repeat(models):
        sentences = text.splits["test"] if text.repeat else ()
        for tasks in text.tasks(own, learners):
            for model, by_word in run(tasks).items():
                one = _scores(text, model.variant, tasks[model], by_word, sentences)
                scores[model] = one if text.end_token else without_end_token(one)
    return {model: scores[model] for model in models}


def _scores(
    text: LanguageData, variant: Variant, task: TrainingTask, by_word: Floats, sentences: Sequence[str]
) -> Scores:
    test, perturbed = task.corpus.splits["test"], text.perturbed(variant)
    in_place, changed = perturbed.in_place, None
    if not is_by_length_or_sentence(variant.perturbation):
        changed = text.perturbed.changes(variant, perturbed.test_words(test))
    return Scores(
        task.corpus.vocab_size,
        in_place(1 + (task.permuter.permute(test, "test") if test.moved else test).lengths),
        in_place(sentence_sums(by_word, test.sentence_words)),
        text.repeat,
        sentences,
        end_nats=in_place(end_values(by_word, test.sentence_words)),
        by_word=None if perturbed.is_rewritten else by_word,
        control=perturbed.control,
        changes=changed,
    )


def without_end_token(scores: Scores) -> Scores:
    return replace(scores, tokens=np.maximum(scores.tokens - 1, 0), nats=scores.nats - scores.end_nats)
