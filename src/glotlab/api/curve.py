"""`glotlab.curve`, and the steps that the command shares with it."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import pandas as pd

from glotlab.api import choices
from glotlab.api.choices import Perturbation, listed
from glotlab.api.languages import Preparation
from glotlab.api.texts import Reading, Texts
from glotlab.errors import InputError, naming
from glotlab.learners.protocol import Learner
from glotlab.learners.registry import name_of
from glotlab.messages import Routine
from glotlab.order.curves import POINT, point_table
from glotlab.order.grid import Curve
from glotlab.order.learning import fit_and_score, sentence_scores
from glotlab.order.surprisal import model_table, sentence_table
from glotlab.order.variants import Model, Variant
from glotlab.pipeline.defaults import default

DEFAULT_THETAS = (-2.5, -1.0, -0.28, 0.0, 0.28, 1.0, 2.5)
INTERVAL = {"delta": "delta", "delta_low": "low", "delta_high": "high"}


def curve(
    texts: Texts,
    *,
    theta: float | Iterable[float] | None = None,
    perturbation: Perturbation | Iterable[Perturbation] | None = None,
    learner: str = "ngram",
    seed: int | Iterable[int] = 0,
    vocab_size: int = 1000,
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
    `aligned` takes the same lines of line-parallel texts. `split` gives the numbers of training, validation and test
    sentences, and with it the results are those of the pipeline for these languages.

    A row is a model. `delta` is its ΔS in nats a token, and `low` and `high` are a 95% interval over the test
    sentences. `mean_delta`, `mean_low` and `mean_high` are the same over all seeds. Bad input raises `InputError`.

    >>> curve({"tr": "tr_pud.conllu"}, perturbation=["head_first", "swap_amod"])  # doctest: +SKIP
    """
    notes: list[str] = []
    preparation = Preparation(Reading(notes.append, listed(language), encoding, column), vocab_size, split, aligned)
    chosen = choices.choose_learner(learner, layers, width, settings)
    with choices.leaving_torch_as_it_was():
        curves = measure_curves(texts, preparation, chosen, Orders.of(theta, perturbation, seed), choices.Inline())
    return choices.with_notes(curves.models, notes)


@dataclass(frozen=True)
class Orders:
    """The variants that a curve compares."""

    curve: Curve
    perturbations: Mapping[str, Perturbation]

    @classmethod
    def of(cls, theta: object, perturbation: object, seed: object) -> "Orders":
        named = choices.name_perturbations(listed(perturbation))
        if "mallows" in named and theta is None:
            raise InputError(f"mallows needs {choices.THETA}")
        thetas = choices.numbers(choices.THETA, theta, Real) or ([0.0] if named else DEFAULT_THETAS)
        with naming(choices.THETA.name):
            curve = Curve(tuple(thetas), choices.seeds_of(seed))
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
    name, tables, scale = name_of(learner), [], ""
    models = [Model(name, preparation.vocab_size, variant) for variant in orders.variants()]
    for language, data in preparation.languages(texts, orders.perturbations):
        sizes = f"{len(data.splits['train']):,} training and {len(data.splits['test']):,} test sentences"
        if not scale:
            preparation.reading.note(Routine(scale := f"This run: {name}, {sizes} a language."))
        elif sizes not in scale:
            preparation.reading.note(f"{language} has {sizes}, so it may differ from the others by its size.")
        scores = sentence_scores(data, models, {name: learner}, partial(fit_and_score, executor))
        tables.append(sentence_table(language, data.splits["test"], scores))

    def points_of(table: pd.DataFrame) -> pd.DataFrame:
        return point_table(table, resamples, seed=0)

    resamples, key = default("analysis.resamples", int), ["language", *POINT]
    points = pd.concat(map(points_of, tables), ignore_index=True)
    by_seed = pd.concat(points_of(own).assign(seed=seed) for table in tables for seed, own in table.groupby("seed"))
    rows = (
        model_table(pd.concat(tables))
        .merge(by_seed[[*key, "seed", *INTERVAL]].rename(columns=INTERVAL), "left")
        .merge(points[[*key, *INTERVAL]].rename(columns={old: f"mean_{new}" for old, new in INTERVAL.items()}), "left")
    )
    return Curves(rows, points, scale)
