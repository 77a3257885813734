"""S and ΔS = S − S(original) at each point of the grid, with seeds averaged, and their uncertainty."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from glotlab.order.grid import Experiment
from glotlab.order.labels import Labels
from glotlab.seeds import stream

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


def point_table(sentences: pd.DataFrame, resamples: int, seed: int) -> pd.DataFrame:
    """One row for each learner, vocabulary and point, from one language's per-sentence table.

    `delta_low` and `delta_high` are a 95% interval. It joins, in quadrature, a percentile bootstrap of the test
    sentences, paired across points, and Student's interval over the seeds. With one seed it is the first alone.
    `delta_sentence` is ΔS in nats per sentence, which is comparable between languages on parallel text.
    """
    size = sentences["sentence"].max()
    weights = stream("sentence bootstrap", seed).multinomial(size, np.full(size, 1 / size), resamples).T.astype(float)
    groups = sentences.groupby(TOKENIZATION, sort=False)
    return pd.concat([_points(rows, weights) for _, rows in groups], ignore_index=True)


def _points(rows: pd.DataFrame, weights: np.ndarray) -> pd.DataFrame:
    first = rows[: len(weights)]  # the table runs through the sentences of one model after another
    models = rows[:: len(weights)].reset_index(drop=True)
    by_point = models.sort_values("seed", kind="stable").groupby(POINT, sort=False, dropna=False)
    members = np.array([group.index for _, group in by_point])  # [points, seeds]
    points = models.loc[members[:, 0], [*TOKENIZATION, *POINT]]

    nats = rows["nats"].to_numpy().reshape(len(models), -1)[members]  # [points, seeds, sentences]
    extra = nats - nats[points["perturbation"] == "original"]
    tokens, seeds = first["tokens"].to_numpy(), members.shape[1]
    delta, low, high, spread = _interval(extra, tokens, weights)
    sentence, sentence_low, sentence_high, _ = _interval(extra, np.ones_like(tokens), weights)
    total = nats.mean(axis=1).sum(axis=1)
    return points.assign(
        seeds=seeds,
        surprisal=total / tokens.sum(),
        bits_per_character=total / math.log(2) / first["characters"].sum(),
        delta=delta,
        delta_low=low,
        delta_high=high,
        delta_seed_sd=spread,
        delta_sentence=sentence,
        delta_sentence_low=sentence_low,
        delta_sentence_high=sentence_high,
    )


def _interval(extra: np.ndarray, units: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """The extra nats over each sentence's `units`, the two ends of their interval, and their spread over seeds."""
    seeds = extra.shape[1]
    by_seed = extra.sum(axis=2) / units.sum()
    delta = by_seed.mean(axis=1)
    low, high = np.quantile(extra.mean(axis=1) @ weights / (units @ weights), [0.025, 0.975], axis=1)
    spread = by_seed.std(axis=1, ddof=1) if seeds > 1 else np.full(len(delta), math.nan)
    margin = stdtrit(seeds - 1, 0.975) * spread / math.sqrt(seeds) if seeds > 1 else 0.0
    return delta, delta - np.hypot(delta - low, margin), delta + np.hypot(high - delta, margin), spread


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
