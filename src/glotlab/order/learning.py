"""The one routine from a language's text to its surprisal: tokenize, permute, fit and score.

`language_data` builds what a language's models share, `LanguageData.tasks` adds each model's learner and word order,
and `surprisal` fits and scores one task. The stages, `glotlab curve`, `glotlab plan` and the ladder all go this way.
They differ only in where the text comes from, and in how they run the tasks.
"""

import hashlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from glotlab.arrays import Floats, Ints, starts
from glotlab.errors import InputError
from glotlab.learners.protocol import Diverged, Fitted, HistoryRow, Learner, SavedState, TrainingData
from glotlab.messages import Routine
from glotlab.order.permutations import Permuter, format_table
from glotlab.order.perturbations import is_by_length_or_sentence
from glotlab.order.repeats import Repeats, SplitText, corpus_size
from glotlab.order.rules import Rule, apply_rule, is_projective, tree_rule, words_of
from glotlab.order.variants import ModelSpec, Variant
from glotlab.seeds import stream
from glotlab.text.cleaning import CleaningConfig
from glotlab.text.corpus import Corpus
from glotlab.text.tokens import Sentences, Tokens, encode, parse_tokenizer, train_tokenizers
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
    vocab_size: int  # The size that the tokenizer reached.
    lengths: Ints  # Each test sentence's tokens, without its end token.
    nats: Floats  # What a `Measure` gives: by default each test sentence's surprisal, with its end token.
    repeat: int = 0  # The split that was used. It is 0 also for a repeat of a corpus whose splits are fixed.
    sentences: Sequence[str] = ()  # A repeat's own test sentences.
    ngram_nats: Floats | None = None  # The same under the trigram, for a model that is compared with one.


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

    def tokenize(self, vocab_asked: int) -> TokenizedCorpus:
        if vocab_asked not in (last := self._last_tokenized):
            last.clear()
            tokenizer = parse_tokenizer(as_json := self.tokenizers[vocab_asked])
            splits = {name: encode(tokenizer, sentences) for name, sentences in self.splits.items()}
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
            corpus = self.tokenize(size)
            yield {
                model: TrainingTask(
                    corpus, learners[model.learner], self._permuter(model.variant).drawn_for(corpus.splits)
                )
                for model in models
                if model.vocab_asked == size
            }

    @cached_property
    def _permuter(self) -> Callable[[Variant], Permuter]:
        """A cached `permuter_for`. It holds no reference to `self`, which would keep a finished repeat in memory."""
        given = self.language, self.splits, self.trees, self.rules, self._note_once
        return cache(lambda variant: permuter_for(variant, *given))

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
        return SplitText(text.splits, train_tokenizers(text.splits["train"], vocab_sizes), text.trees)

    repeats = None
    if redraw and corpus.unit != "file":
        size = corpus_size(sum(map(len, corpus.splits.values())), corpus.dropped)
        repeats = Repeats(lambda repeat: with_tokenizers(redraw(repeat), repeat), size)
    splits, tokenizers, trees = with_tokenizers(corpus, 0)
    return LanguageData(language, splits, cleaning, tokenizers, trees, rules or {}, note, repeats, spelling=spelling)


def permuter_for(
    variant: Variant,
    language: str,
    splits: Mapping[str, Sequence[str]],
    trees: Mapping[str, Sequence[Tree]],
    rules: Mapping[str, Rule],
    note: Callable[[str], None],
) -> Permuter:
    """A perturbation that depends on the words or the tree is applied here, once, to all of these splits."""
    if is_by_length_or_sentence(name := variant.perturbation):
        return Permuter(variant, language)
    if not (rule := rules.get(name) or tree_rule(name)):
        raise InputError(f"the perturbation {name} is not built in, and its function was not given")
    given = {}
    for split, sentences in splits.items():
        rng = stream("words", variant.seed, language, split)
        given[split] = apply_rule(rule, name, words_of(sentences, trees.get(split)), rng)
    if all((np.diff(order) == 1).all() for order in given.values()) and name != "projective":
        note(f"the perturbation {name} moves no word of this text, so it gives the original order")
    elif name not in rules and (crossing := sum(not is_projective(x.words) for own in trees.values() for x in own)):
        share = f"{crossing:,} of {sum(map(len, trees.values())):,} sentences are not projective"
        note(Routine(f"{share}. Any that a tree perturbation changes becomes so. `projective` does only that."))
    return Permuter(variant, language, given=given)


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


def word_nats(learner: type[Learner[Any]], model: object, permuter: Permuter, test: Tokens) -> Floats:
    """Each test word's surprisal in its original place, and after each sentence that of its end token."""
    order = permuter.token_order(test, "test")
    nats = learner.score(model, Sentences(test.ids[order], test.lengths))
    places, ends = places_in_scores(test, order)
    return np.insert(np.add.reduceat(nats[places], starts(test.word_sizes)), np.cumsum(test.sentence_words), nats[ends])


def places_in_scores(text: Tokens, order: Ints) -> tuple[Ints, Ints]:
    """Where each token of the text, and each end token, stands in a learner's scores of the text in this order."""
    ends = np.cumsum(text.lengths + 1) - 1
    places = np.empty(len(order), int)
    places[order] = np.delete(np.arange(len(order) + len(ends)), ends)
    return places, ends


Measure = Callable[[type[Learner[Any]], object, Permuter, Tokens], Floats]  # `sentence_nats` or `word_nats`.


def surprisal(
    corpus: TokenizedCorpus, learner: Learner[Any], permuter: Permuter, measure: Measure = sentence_nats
) -> Floats:
    """Fit a model that need not be kept, and score the test split under it."""
    return _surprisal_and_history(corpus, learner, permuter, measure)[0]


def _surprisal_and_history(
    corpus: TokenizedCorpus, learner: Learner[Any], permuter: Permuter, measure: Measure
) -> tuple[Floats, Sequence[HistoryRow]]:
    fitted = fit(corpus, learner, permuter)
    return measure(type(learner), fitted.model, permuter, corpus.splits["test"]), fitted.history


def fit_and_score(
    executor: Executor,
    tasks: Mapping[ModelSpec, TrainingTask],
    measure: Measure = sentence_nats,
    histories: dict[ModelSpec, Sequence[HistoryRow]] | None = None,
) -> dict[ModelSpec, Floats]:
    """Each model's scores. Its learning curves are put into `histories`, if that is given."""
    running = {model: executor.submit(_surprisal_and_history, *task, measure) for model, task in tasks.items()}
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
            for model, nats in run(tasks).items():
                corpus = tasks[model].corpus
                scores[model] = Scores(corpus.vocab_size, corpus.splits["test"].lengths, nats, text.repeat, sentences)
    return {model: scores[model] for model in models}
