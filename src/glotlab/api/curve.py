"""`glotlab.curve`, and the steps that the command shares with it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from numbers import Real
from statistics import fmean
from typing import Any

import pandas as pd

from glotlab.api import choices
from glotlab.api.arguments import listed
from glotlab.api.choices import Perturbation
from glotlab.api.languages import Preparation
from glotlab.api.notes import with_notes
from glotlab.api.texts import SPLIT, Reading, Texts
from glotlab.errors import InputError, naming
from glotlab.learners.devices import leaving_torch_as_it_was
from glotlab.learners.protocol import Evaluation, Learner
from glotlab.learners.registry import name_of
from glotlab.messages import Routine
from glotlab.order.competence import gap_rows, losing_note, scores_beside_ngram
from glotlab.order.curves import POINT, point_table
from glotlab.order.grid import Curve
from glotlab.order.learning import fit_and_score
from glotlab.order.repeats import KEEPS_ITS_SPLITS
from glotlab.order.surprisal import model_table, sentence_table
from glotlab.order.variants import ModelSpec, Variant
from glotlab.pipeline.params import default
from glotlab.report.wording import span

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
    resamples, histories = default("analysis.resamples", int), dict[ModelSpec, Sequence[Evaluation]]()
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
