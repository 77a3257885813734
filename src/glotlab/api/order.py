"""`glotlab.curve`, and the steps that the command shares with it."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from numbers import Real
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd

from glotlab.api import choices
from glotlab.api.arguments import listed
from glotlab.api.choices import OneOrder, Perturbation, own_rules
from glotlab.api.notes import with_notes
from glotlab.api.user_text import SPLIT, Preparation, Reading, Text, Texts, by_name, parts_of
from glotlab.errors import InputError, naming
from glotlab.learners.devices import leaving_torch_as_it_was
from glotlab.learners.protocol import HistoryRow, Learner
from glotlab.learners.registry import name_of
from glotlab.messages import Option, Routine
from glotlab.order.breakdown import GROUPINGS, breakdown_table, word_groups
from glotlab.order.competence import gap_rows, losing_note, scores_beside_ngram
from glotlab.order.curves import POINT, model_table, point_table, sentence_table
from glotlab.order.freedom import measure_freedom
from glotlab.order.grid import Curve
from glotlab.order.learning import fit_and_score, permuter_for, sentence_scores, word_nats
from glotlab.order.permutations import Permuter
from glotlab.order.repeats import KEEPS_ITS_SPLITS
from glotlab.order.variants import ModelSpec, Variant
from glotlab.pipeline.corpora import load_rule
from glotlab.pipeline.params import default
from glotlab.report.wording import span
from glotlab.text.cleaning import CleaningConfig
from glotlab.text.corpus import CleanedFile
from glotlab.text.words import with_spaces

INTERVAL = {"delta": "delta", "delta_low": "low", "delta_high": "high", "interval_covers": "interval_covers"}


def curve(
    texts: Texts,
    *,
    theta: float | Iterable[float] | None = None,
    perturbation: Perturbation | Iterable[Perturbation] | None = None,
    learner: str = "ngram",
    seed: int | Iterable[int] = 0,
    repeats: int | None = None,
    vocab_size: int | None = None,
    layers: int | None = None,
    width: int | None = None,
    settings: Mapping[str, object] | None = None,
    aligned: bool = False,
    split: Sequence[int] | None = None,
    language: str | Iterable[str] | None = None,
    encoding: str = "utf-8",
    column: str | None = None,
) -> pd.DataFrame:
    """Train a model on each order of each text, and return how much more surprisal it has than on the original order.

    `texts` is a path, a list of sentences, or a mapping from language to either. The orders are the original, reversal,
    the Mallows points `theta`, and each `perturbation`: a name, `FILE.py:FUNCTION`, `copy:PATH` or a function. `theta`
    is 0, ±0.28, ±1 and ±2.5 by default, and 0 alone beside perturbations.

    `learner` is `ngram`, `transformer`, `lstm`, `FILE.py:CLASS` or the `config.json` of a model of transformers.
    `layers` and `width` set its size, and `settings` any key of its section of `params.yaml`, such as `{"epochs": 6}`.
    `vocab_size` is 16,000 by default for the n-gram and 4,000 for the others, or as many entries as the text fills.

    A text with its own splits keeps them, and any other is split by document or by sentence, as in the pipeline.
    `aligned` takes the same lines of line-parallel texts. `split` gives the numbers of training, validation and test
    sentences. With it and the pipeline's `vocab_size`, the results are those of the pipeline for these languages.

    Several seeds share one split. `repeats` runs that many seeds, and each but seed 0 draws a split of its own, as
    with `redraw_split` in `params.yaml`. Use it for an interval that you will quote.

    A row is a model. `delta` is its ΔS in nats a token, and `low` and `high` are a 95% interval over the test
    sentences. `mean_delta`, `mean_low` and `mean_high` are the same over all seeds, and `mean_interval_covers` says
    which draws that interval includes. For a neural learner, `ngram_surprisal` is a trigram's on the same tokens, and
    a warning says where the trigram is better. Bad input raises `InputError`.

    >>> curve({"tr": "tr_pud.conllu"}, perturbation=["head_first", "swap_amod"])  # doctest: +SKIP
    """
    notes: list[str] = []
    reading = Reading(notes.append, listed(language), encoding, column)
    chosen = choices.choose_learner(learner, layers, width, settings)
    preparation = Preparation(reading, choices.choose_vocab_size(vocab_size, chosen), split, aligned)
    orders = Orders.of(theta, perturbation, seed, repeats)
    with leaving_torch_as_it_was():
        curves = measure_curves(texts, preparation, chosen, orders, choices.Inline())
    return with_notes(curves.models, notes)


@dataclass(frozen=True)
class Orders:
    """The variants that a curve compares."""

    curve: Curve
    perturbations: Mapping[str, Perturbation]

    @classmethod
    def of(cls, theta: object, perturbation: object, seed: object, repeats: object = None) -> "Orders":
        named = choices.name_perturbations(listed(perturbation))
        if "mallows" in named and theta is None:
            raise InputError(f"mallows needs {choices.THETA}")
        usual = [0.0] if named else default("grid.transformer.thetas", list[float])
        thetas = choices.numbers(choices.THETA, theta, Real) or usual
        seeds = choices.repeated_seeds(seed, repeats)
        with naming(choices.THETA.name):
            curve = Curve(tuple(thetas), seeds, redraw_split=repeats is not None)
        return cls(curve, {name: one for name, one in named.items() if name not in ("original", "mallows", "reverse")})

    def variants(self) -> list[Variant]:
        others = [Variant(name, None, seed) for seed in self.curve.seeds for name in self.perturbations]
        return self.curve.variants() + others


@dataclass(frozen=True)
class Curves:
    models: pd.DataFrame  # What `curve` returns.
    points: pd.DataFrame  # The point table, with the seeds averaged.
    scale: str


def measure_curves(
    texts: Texts, preparation: Preparation, learner: Learner[Any], orders: Orders, executor: Executor
) -> Curves:
    name, note = name_of(learner), preparation.reading.note
    models = [orders.curve.model(name, preparation.vocab_size, variant) for variant in orders.variants()]
    resamples, histories = default("analysis.resamples", int), dict[ModelSpec, Sequence[HistoryRow]]()
    run = partial(fit_and_score, executor, histories=histories)
    rows, points, gaps, train_sizes, test_sizes = [], [], [], {}, {}
    for language, data in preparation.languages(texts, orders.perturbations):
        train_sizes[language], test_sizes[language] = len(data.splits["train"]), len(data.splits["test"])
        if orders.curve.redraw_split and not data.repeats:
            note(f"{language} {KEEPS_ITS_SPLITS}. To have them redrawn, join its files into one.")
        scores = scores_beside_ngram(data, models, {name: learner}, run, preparation.vocab_size)
        table = sentence_table(language, data.splits["test"], scores)
        corpus_size = data.repeats.corpus_size if data.repeats else None
        points.append(point_table(table, resamples, 0, corpus_size))
        rows.append(_model_rows(table, points[-1], resamples))
        for gap in gap_rows(table, resamples, 0, corpus_size):
            originals = [histories[model] for model in models if model.variant.perturbation == "original"]
            gaps.append(gap | {"train_loss": fmean(own[-1].train_loss if own else math.nan for own in originals)})

    scale = f"This run: {name}, {span(train_sizes.values())} training and {span(test_sizes.values())} test sentences"
    note(Routine(scale := f"{scale} a language."))
    if (least := min(train_sizes.values())) < max(train_sizes.values()):
        sizes = ", ".join(f"{language} {size:,}" for language, size in train_sizes.items())
        fix = f"To make them equal, ask {SPLIT.name} for {least} training sentences, or leave it out"
        note(f"The training splits differ in size ({sizes}), which may explain what differs in ΔS. {fix}.")
    if gaps and (losing := losing_note(pd.DataFrame(gaps), learner)):
        note(losing)
    return Curves(pd.concat(rows, ignore_index=True), pd.concat(points, ignore_index=True), scale)


def _model_rows(sentences: pd.DataFrame, points: pd.DataFrame, resamples: int) -> pd.DataFrame:
    """Each model with its own interval, and with that of its point."""
    by_seed = pd.concat(point_table(own, resamples, 0).assign(seed=seed) for seed, own in sentences.groupby("seed"))
    rows = (
        model_table(sentences)
        .merge(by_seed[[*POINT, "seed", *INTERVAL, "ngram_surprisal"]].rename(columns=INTERVAL), "left")
        .merge(
            points[[*POINT, *INTERVAL]].rename(columns={old: f"mean_{new}" for old, new in INTERVAL.items()}), "left"
        )
    )
    last = ["interval_covers", "mean_interval_covers", "ngram_surprisal"]
    return rows[[*rows.columns.drop(last), *(last if "ngram_nats" in sentences else last[:2])]]


BY = Option("--by", "by")


def explain(
    texts: Texts,
    *,
    by: str = "position",
    theta: float | None = None,
    perturbation: Perturbation | None = None,
    learner: str = "ngram",
    seed: int | Iterable[int] = 0,
    repeats: int | None = None,
    vocab_size: int | None = None,
    layers: int | None = None,
    width: int | None = None,
    settings: Mapping[str, object] | None = None,
    aligned: bool = False,
    split: Sequence[int] | None = None,
    language: str | Iterable[str] | None = None,
    encoding: str = "utf-8",
    column: str | None = None,
) -> pd.DataFrame:
    """Split the ΔS of one order among groups of words: by `upos`, `deprel`, `position` or `frequency`.

    The order is `theta` or `perturbation`, and θ = 0 if neither is given. The other arguments are those of `curve`.
    A row is a `group`, and the end token is one. The rows' `delta` add up to the ΔS of `curve`. `low` and `high`
    are a 95% interval over what `interval_covers` names, `share` is `delta` over ΔS, and `per_word` is the group's
    extra nats over its own `words`.
    """
    notes: list[str] = []
    reading = Reading(notes.append, listed(language), encoding, column)
    chosen = choices.choose_learner(learner, layers, width, settings)
    with leaving_torch_as_it_was():
        preparation = Preparation(reading, choices.choose_vocab_size(vocab_size, chosen), split, aligned)
        parts = split_delta(texts, preparation, chosen, by, theta, perturbation, seed, choices.Inline(), repeats)
    return with_notes(parts, notes)


def split_delta(
    texts: Texts,
    preparation: Preparation,
    learner: Learner[Any],
    by: str,
    theta: float | None,
    perturbation: Perturbation | None,
    seed: object,
    executor: Executor,
    repeats: object = None,
) -> pd.DataFrame:
    if by not in GROUPINGS:
        raise InputError(f"{BY.name} is {by!r}, but must be one of {', '.join(GROUPINGS)}")
    order = OneOrder.of(perturbation, 0.0 if theta is None and perturbation in (None, "mallows") else theta, None)
    if order.name == "original":
        raise InputError(f"the original order has no ΔS to explain. Give another {choices.PERTURBATION}")
    name, tables = name_of(learner), []
    seeds = choices.repeated_seeds(seed, repeats)
    variants = [one for own in seeds for one in (Variant("original", None, own), order.variant(own))]
    models = [ModelSpec(name, preparation.vocab_size, one, one.seed if repeats else 0) for one in variants]
    for language, data in preparation.languages(texts, {order.name: order.chosen}):
        if by not in word_groups(data):
            raise InputError(f"{BY.set_to(by)} needs a treebank with those tags, and {language} has none")
        scores = sentence_scores(data, models, {name: learner}, partial(fit_and_score, executor, measure=word_nats))
        tables.append(breakdown_table(language, data, scores).query("by == @by"))
    return pd.concat(tables, ignore_index=True)


def perturb(
    text: Text,
    *,
    theta: float | None = None,
    perturbation: Perturbation | None = None,
    seed: int = 0,
    language: str = "",
    encoding: str = "utf-8",
    column: str | None = None,
) -> pd.DataFrame:
    """Clean a file or a list of sentences, and reorder its words. Give a Mallows `theta` or a `perturbation`.

    `language` sets the spelling, and draws the permutations that the pipeline draws for it. A file that is named after
    a language with a spelling of its own gets that language, as in `curve`. A row is a sentence that cleaning kept:
    its number from 1 in `sentence`, the cleaned `original`, and the reordered `text`.

    >>> perturb(["The cat sat."], perturbation="reverse")["text"].tolist()
    ['sat cat the']
    """
    notes: list[str] = []
    reading = Reading(notes.append, encoding=encoding, column=column)
    return with_notes(reordered(text, OneOrder.of(perturbation, theta, None), seed, language, reading), notes)


def reordered(text: Text, order: OneOrder, seed: int, language: str, reading: Reading) -> pd.DataFrame:
    language = language or reading.language_in_name(text)
    read = partial(reading.whole, cleaning=default("corpus.cleaning", CleaningConfig), language=language)
    cleaned = read(text)
    sentences = list(cleaned.sentences.values())
    permuter = permuter_of(cleaned, "train", order, seed, language, reading, read)
    columns = {"original": sentences, "text": permuter.permute_words(sentences, "train")}
    return pd.DataFrame(
        {"sentence": list(cleaned.sentences)} | {k: list(map(with_spaces, x)) for k, x in columns.items()}
    )


def permuter_of(
    cleaned: CleanedFile,
    split: str,
    order: OneOrder,
    seed: int,
    language: str,
    reading: Reading,
    read_copy: Callable[[Path], CleanedFile],
) -> Permuter:
    """The permuter of a whole text, which it treats as that split."""
    sentences, trees = list(cleaned.sentences.values()), list(cleaned.trees.values())
    load = partial(load_rule, language=language, original=lambda: sentences, read=read_copy)
    rules = own_rules({order.name: order.chosen}, load)
    return permuter_for(order.variant(seed), language, {split: sentences}, {split: trees}, rules, reading.note)


def freedom(treebanks: Texts, *, encoding: str = "utf-8") -> pd.DataFrame:
    """Measure how free a treebank's word order is. `treebanks` is a path, or a mapping from language to path.

    A row is a `language`. `subject_object_entropy` and `head_direction_entropy` run from 0 bits for a fixed order to 1
    for a free one, and `dependency_length` is in words. `sentences`, `transitive_clauses` and `non_projective` are the
    counts behind them. Punctuation is removed first, as it is for the models.
    """
    notes: list[str] = []
    return with_notes(freedom_table(treebanks, Reading(notes.append, encoding=encoding)), notes)


def freedom_table(treebanks: Texts, reading: Reading) -> pd.DataFrame:
    cleaning, rows = default("corpus.cleaning", CleaningConfig), []
    for name, path in by_name(treebanks).items():
        cleaned = (reading.whole(file, cleaning, "") for part in parts_of(path).values() for file in part)
        rows.append({"language": name, **measure_freedom(tree for file in cleaned for tree in file.trees.values())})
        if not rows[-1]["sentences"]:
            raise InputError(f"{path} has no dependency trees. Give a parsed treebank in CoNLL-U")
    return pd.DataFrame(rows)
