"""Percentile intervals from resampling languages. Pairs that share a language are far from independent."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from glotlab.arrays import Floats
from glotlab.seeds import stream
from glotlab.transfer.accuracy import MAIN_VIEWS, as_metrics, views
from glotlab.transfer.quality import QUALITIES, target_quality

BASELINE = "no_features"


def rho_intervals(
    predictions: Mapping[str, pd.DataFrame], contrasts: Sequence[tuple[str, str]], resamples: int, seed: int
) -> pd.DataFrame:
    """95% intervals of each model's ρ, of its lead over the baseline, and of one model's lead over another.

    A pair counts as often as its source was drawn, or its target, or on `both` axes the product of the two.
    The models of a contrast must have the same pairs and folds, and they share every draw.
    """
    rows = []
    for model, table in predictions.items():
        rivals = {BASELINE: table[BASELINE]} if model != BASELINE else {}
        rivals |= {other: predictions[other]["predicted"] for first, other in contrasts if first == model}
        for view in MAIN_VIEWS:
            seen = views(table)[view]
            sides = {"": table["predicted"], **rivals}
            terms = {name: moments(table["score"][seen], side[seen]).to_numpy() for name, side in sides.items()}
            for axis, weights in _weights(table[seen], resamples, seed):
                own = weighted_fit(terms[""], weights)[0]
                rows.append((model, "", view, axis, *percentile_interval(own)))
                for rival in rivals:
                    lead = own - weighted_fit(terms[rival], weights)[0]
                    rows.append((model, rival, view, axis, *percentile_interval(lead)))
    return pd.DataFrame(rows, columns=["model", "minus", "view", "resampled", "rho", "low", "high"])


def interval_metrics(intervals: pd.DataFrame) -> dict[str, float]:
    """The pooled rows of `rho_intervals`, under names such as `a_source_low` and `a_minus_b_rho`."""
    rows = intervals[intervals["view"] == "pooled"]
    rows = rows.assign(minus=rows["minus"].where(rows["minus"] == "", "minus_" + rows["minus"]))
    leads = as_metrics(rows[rows["minus"] != ""], ["model", "minus"], ["rho"])
    return leads | as_metrics(rows, ["model", "minus", "resampled"], ["low", "high"])


def quality_intervals(predictions: Mapping[str, pd.DataFrame], resamples: int, seed: int) -> dict[str, pd.DataFrame]:
    """Ranking quality for each held-out target, and its means with 95% intervals over targets."""
    targets, rows = [], []
    for model, table in predictions.items():
        table = table[views(table)["new_target"]]
        own = target_quality(table)
        targets.append(own.reset_index().assign(model=model)[["model", "target", *QUALITIES]])
        sides = {"": own}
        if model != BASELINE:
            sides[BASELINE] = own - target_quality(table.assign(predicted=table[BASELINE]))
        for rival, qualities in sides.items():
            for name in QUALITIES:
                values = qualities[name].dropna().to_numpy() if qualities[name].notna().any() else np.array([np.nan])
                means = resample_counts(len(values), resamples, stream("bootstrap", seed)) @ values / len(values)
                rows.append((model, rival, name, *percentile_interval(means)))
    return {
        "ranking": pd.DataFrame(rows, columns=["model", "minus", "quality", "mean", "low", "high"]),
        "ranking_by_target": pd.concat(targets, ignore_index=True),
    }


def moments(score: "pd.Series[float]", predicted: "pd.Series[float]") -> pd.DataFrame:
    """A row a pair: the terms whose sums decide ρ and R². Pairs that are drawn together can be summed beforehand."""
    unit = score.std(ddof=0) or 1
    x, y, error = (score - score.mean()) / unit, (predicted - predicted.mean()) / unit, (score - predicted) / unit
    return pd.DataFrame({"pairs": 1.0, "x": x, "y": y, "xx": x * x, "yy": y * y, "xy": x * y, "error": error**2})


def weighted_fit(terms: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Pearson's ρ and R² from rows of `moments`, for each row of `weights`. NaN where a side does not vary."""
    totals = weights @ terms
    x, y, xx, yy, xy, error = (totals[:, 1:] / np.where(totals[:, :1] > 0, totals[:, :1], np.nan)).T
    x_variance, y_variance = (np.where(variance > 1e-12, variance, np.nan) for variance in (xx - x**2, yy - y**2))
    return (xy - x * y) / np.sqrt(x_variance * y_variance), 1 - error / x_variance


def _weights(pairs: pd.DataFrame, resamples: int, seed: int) -> Iterator[tuple[str, Floats]]:
    languages, ends = np.unique(pairs[["source", "target"]].to_numpy(str), return_inverse=True)
    counts = resample_counts(len(languages), resamples, stream("bootstrap", seed))
    source, target = (counts[:, end] for end in ends.reshape(-1, 2).T)
    yield from {"source": source, "target": target, "both": source * target}.items()


def resample_counts(size: int, resamples: int, random: np.random.Generator) -> Floats:
    """[1 + resamples, size]: how often each language is drawn. The first row is the sample itself."""
    draws = random.multinomial(size, np.full(size, 1 / size), resamples)
    return np.vstack([np.ones(size), draws])


def percentile_interval(values: Floats) -> tuple[float, float, float]:
    """The sample's own value, which comes first, and the 95% interval of the draws that are defined."""
    draws = values[1:][~np.isnan(values[1:])]
    low, high = np.quantile(draws, [0.025, 0.975]) if len(draws) else (np.nan, np.nan)
    return float(values[0]), float(low), float(high)
