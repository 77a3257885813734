"""Percentile intervals from resampling languages. Pairs that share a language are far from independent."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from glotlab.arrays import Floats
from glotlab.seeds import stream

AXES = ["source", "target", "both"]


@dataclass(frozen=True)
class Bootstrap:
    """Each method returns the sample's own value, followed by the value in each resample.

    The draws depend only on the seed and on the number of languages. So two models that are measured on the same
    pairs share every draw, and the difference of their values is paired.
    """

    resamples: int
    seed: int

    def fit(self, rows: pd.DataFrame, axis: str, languages: pd.Index) -> tuple[Floats, Floats]:
        """Pearson's ρ and R² of the columns score and predicted, when `languages` are resampled.

        A pair counts as often as its source was drawn, or its target, or on `both` axes the product of the two.
        """
        terms, counts = moments(rows["score"], rows["predicted"]), _counts(len(languages), self)
        if axis == "both":
            source, target = (counts[:, languages.get_indexer(pd.Index(rows[end]))] for end in ("source", "target"))
            return weighted_fit(terms.to_numpy(), source * target)
        return weighted_fit(terms.groupby(rows[axis]).sum().reindex(languages, fill_value=0).to_numpy(), counts)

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


def moments(score: "pd.Series[float]", predicted: "pd.Series[float]") -> pd.DataFrame:
    """For each pair, the terms whose sums decide ρ and R². Pairs that are drawn together can be summed beforehand."""
    unit = score.std(ddof=0) or 1
    x, y, error = (score - score.mean()) / unit, (predicted - predicted.mean()) / unit, (score - predicted) / unit
    return pd.DataFrame({"pairs": 1.0, "x": x, "y": y, "xx": x * x, "yy": y * y, "xy": x * y, "error": error**2})


def weighted_fit(terms: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Pearson's ρ and R² from rows of `moments`, for each row of `weights`. They are NaN where a side is constant."""
    totals = weights @ terms
    x, y, xx, yy, xy, error = (totals[:, 1:] / np.where(totals[:, :1] > 0, totals[:, :1], np.nan)).T
    x_variance, y_variance = (np.where(variance > 1e-12, variance, np.nan) for variance in (xx - x**2, yy - y**2))
    return (xy - x * y) / np.sqrt(x_variance * y_variance), 1 - error / x_variance


@lru_cache(maxsize=4)
def _counts(languages: int, bootstrap: Bootstrap) -> Floats:
    """[1 + resamples, languages]: how often each language is drawn. The first row is the sample itself."""
    chances = np.full(languages, 1 / languages)
    draws = stream("bootstrap", bootstrap.seed).multinomial(languages, chances, bootstrap.resamples)
    return np.vstack([np.ones(languages), draws])
