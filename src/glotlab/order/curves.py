"""S and ΔS = S − S(original) at each point of the grid, with seeds averaged, and their uncertainty."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from glotlab.arrays import Floats, Ints
from glotlab.order.grid import Experiment
from glotlab.order.intervals import Estimate, bootstrap_weights, on_one_split, over_repeats, ratio
from glotlab.order.labels import Labels

TOKENIZATION = ["language", "learner", "vocab_asked", "vocab_size"]
POINT = ["perturbation", "unit", "theta"]


@dataclass(frozen=True)
class Points:
    """What a further experiment analyses: the point table of all languages, and the study's settings."""

    table: pd.DataFrame
    vocab_size: int
    labels: Labels
    alternative: str  # The alternative hypothesis of the tests, as SciPy names it.
    measures: pd.DataFrame  # The vocabulary measures, indexed by language.
    covariates: pd.DataFrame  # The treebanks' measures of freedom and the user's own numbers, indexed by language.
    breakdown: pd.DataFrame  # All languages' `breakdown_table`.

    @property
    def curves(self) -> pd.DataFrame:
        """The rows of every learner's Mallows curve."""
        return word_curves(self.table[self.table["vocab_asked"] == self.vocab_size])

    def of(self, experiment: Experiment) -> pd.DataFrame:
        """The rows of the experiment's learner, at its vocabulary sizes."""
        return select(self.table, experiment.learner, experiment.own_vocab_sizes() or [self.vocab_size])


@dataclass(frozen=True, eq=False)
class ScoredPoints:
    """The per-sentence rows of one learner and vocabulary size, as arrays of [points, seeds, sentences]."""

    rows: pd.DataFrame  # They run through the sentences of one model after another.
    weights: Floats  # The bootstrap of the test sentences, as [sentences, resamples].
    corpus_size: int | None

    @cached_property
    def points(self) -> pd.DataFrame:
        """What names each point. Where repeats reach different vocabulary sizes, it has that of the lowest seed."""
        return self._models.loc[self._members[:, 0], [*TOKENIZATION, *POINT]]

    @cached_property
    def tokens(self) -> Ints:
        """As [seeds, sentences]."""
        return self.column("tokens")[0]  # type: ignore[no-any-return]

    def column(self, name: str) -> np.ndarray:
        return self.rows[name].to_numpy().reshape(len(self._models), -1)[self._members]

    def per_token(self, nats: Floats) -> Floats:
        return ratio(nats, self.tokens)

    def estimate(self, nats: Floats, units: Ints) -> Estimate:
        if "repeat" not in self._models or self._models["repeat"].nunique() == 1:
            return on_one_split(nats, units[0], self.weights)
        if self.corpus_size is None:
            raise ValueError("an interval over repeats needs the size of the corpus")
        return over_repeats(nats, units, self.corpus_size)

    @cached_property
    def _models(self) -> pd.DataFrame:
        return self.rows[:: len(self.weights)].reset_index(drop=True)

    @cached_property
    def _members(self) -> Ints:
        """The number of each model, as [points, seeds]."""
        by_point = self._models.sort_values("seed", kind="stable").groupby(POINT, sort=False, dropna=False)
        return np.array([group.index for _, group in by_point])


def scored_points(sentences: pd.DataFrame, resamples: int, seed: int, corpus_size: int | None) -> list[ScoredPoints]:
    weights = bootstrap_weights(sentences["sentence"].max(), resamples, "sentence bootstrap", seed)
    groups = sentences.groupby(["language", "learner", "vocab_asked"], sort=False)
    return [ScoredPoints(rows, weights, corpus_size) for _, rows in groups]


def point_table(sentences: pd.DataFrame, resamples: int, seed: int, corpus_size: int | None = None) -> pd.DataFrame:
    """One row for each learner, vocabulary and point, from one language's per-sentence table.

    `delta_low` and `delta_high` are a 95% interval, paired across points, and `interval_covers` says which of those in
    `intervals` it is. `delta_sentence` is ΔS in nats per sentence, which is comparable between languages on parallel
    text. Only repeats need `corpus_size`, the number of sentences that their splits were drawn from.
    """
    return pd.concat(map(_points, scored_points(sentences, resamples, seed, corpus_size)), ignore_index=True)


def _points(scored: ScoredPoints) -> pd.DataFrame:
    nats = scored.column("nats")
    extra = nats - nats[scored.points["perturbation"] == "original"]
    delta, sentence = (scored.estimate(extra, units) for units in (scored.tokens, np.ones_like(scored.tokens)))
    return scored.points.assign(
        seeds=nats.shape[1],
        surprisal=scored.per_token(nats),
        bits_per_character=ratio(nats, scored.column("characters")[0]) / math.log(2),
        delta=delta.mean,
        delta_low=delta.low,
        delta_high=delta.high,
        delta_seed_sd=delta.seed_sd,
        delta_sentence=sentence.mean,
        delta_sentence_low=sentence.low,
        delta_sentence_high=sentence.high,
        interval_covers=delta.covers,
        ngram_surprisal=scored.per_token(scored.column("ngram_nats")) if "ngram_nats" in scored.rows else math.nan,
    )


def select(points: pd.DataFrame, learner: str | None, vocab_sizes: Sequence[int]) -> pd.DataFrame:
    return points[(points["learner"] == learner) & points["vocab_asked"].isin(vocab_sizes)]


def word_curves(points: pd.DataFrame) -> pd.DataFrame:
    """The Mallows curve over whole words, with its two ends."""
    return points[(points["unit"] == "word") & points["perturbation"].isin(["original", "mallows", "reverse"])]


def extended_theta(curves: pd.DataFrame) -> "pd.Series[float]":
    """Each row's θ, with the original order and reversal as the limits θ = ∞ and θ = −∞."""
    return curves["theta"].fillna(curves["perturbation"].map({"original": np.inf, "reverse": -np.inf}))


def by_theta(curves: pd.DataFrame, value: str) -> pd.DataFrame:
    """A table of one value, with a row for each language and a column for each `extended_theta`."""
    wide = curves.assign(theta=extended_theta(curves)).pivot(index="language", columns="theta", values=value)
    return wide.reindex(curves["language"].unique())
