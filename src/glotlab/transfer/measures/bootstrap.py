"""Percentile intervals from resampling languages. Pairs that share a language are far from independent."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from glotlab.arrays import Floats
from glotlab.seeds import stream
from glotlab.transfer.design import ends

AXES = ["source", "target", "both"]


class Fit(NamedTuple):
    rho: Floats  # Pearson's correlation
    r2: Floats


@dataclass(frozen=True)
class Bootstrap:
    """Every figure comes as an array: the sample's own value, followed by the value in each resample.

    The draws depend only on the seed and on the number of languages. So two models that are measured on the same
    pairs share every draw, and the difference of their values is paired.
    """

    resamples: int
    seed: int

    def fit(self, rows: pd.DataFrame, columns: Sequence[str], axis: str, languages: pd.Index) -> list[Fit]:
        """How well each of these columns predicts the column `score`, when `languages` are resampled.

        A pair counts as often as its source was drawn, or its target, or on `both` axes the product of the two.
        """
        counts = _counts(len(languages), self)
        terms = [moments(rows["score"].to_numpy(float), rows[column].to_numpy(float)) for column in columns]
        if axis == "both":
            source, target = ends(rows, languages)
            weights = counts[:, source] * counts[:, target]
            return [weighted_fit(own, weights) for own in terms]
        # A language's pairs are drawn together, so their terms are summed first. That spares memory on large tables.
        places = languages.get_indexer(pd.Index(rows[axis]))
        sums = (np.column_stack([np.bincount(places, term, len(languages)) for term in own.T]) for own in terms)
        return [weighted_fit(own.astype(float), counts) for own in sums]

    def mean(self, values: "pd.Series[float]") -> Floats:
        """The mean of one value for each language. Languages whose value is NaN are left out."""
        defined = values.dropna().to_numpy()
        if not len(defined):
            return np.full(1 + self.resamples, np.nan)
        return np.asarray(_counts(len(defined), self) @ defined / len(defined))


def percentile_interval(values: Floats) -> tuple[float, float, float]:
    """The sample's own value, which comes first, and the 95% interval of the resamples whose value is defined."""
    draws = values[1:][~np.isnan(values[1:])]
    low, high = np.quantile(draws, [0.025, 0.975]) if len(draws) else (np.nan, np.nan)
    return float(values[0]), float(low), float(high)


def moments(score: Floats, predicted: Floats) -> Floats:
    """[pairs, 7]: the terms whose sums decide ρ and R²."""
    if not len(score):
        return np.zeros((0, 7))
    unit = score.std() or 1
    x, y, error = (score - score.mean()) / unit, (predicted - predicted.mean()) / unit, (score - predicted) / unit
    return np.column_stack([np.ones(len(x)), x, y, x * x, y * y, x * y, error**2])


def weighted_fit(terms: Floats, weights: Floats) -> Fit:
    """Pearson's ρ and R² from rows of `moments`, for each row of `weights`. They are NaN where a side is constant."""
    totals = weights @ terms
    x, y, xx, yy, xy, error = (totals[:, 1:] / np.where(totals[:, :1] > 0, totals[:, :1], np.nan)).T
    x_variance, y_variance = (np.where(variance > 1e-12, variance, np.nan) for variance in (xx - x**2, yy - y**2))
    return Fit((xy - x * y) / np.sqrt(x_variance * y_variance), 1 - error / x_variance)


@lru_cache(maxsize=4)
def _counts(languages: int, bootstrap: Bootstrap) -> Floats:
    """[1 + resamples, languages]: how often each language is drawn. The first row is the sample itself."""
    chances = np.full(languages, 1 / languages)
    draws = stream("bootstrap", bootstrap.seed).multinomial(languages, chances, bootstrap.resamples)
    return np.vstack([np.ones(languages), draws])
