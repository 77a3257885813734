"""Measure held-out predictions: their accuracy, their ranking quality, and bootstrap intervals of both.

A table of predictions is what `predict_held_out` returns. The no-features baseline is always measured beside a model.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glotlab.arrays import Floats, Numbers
from glotlab.findings import Findings
from glotlab.seeds import stream
from glotlab.transfer.features import ends

BASELINE = "no_features"
MEASURES = ["rho", "r2", "no_features_rho", "no_features_r2"]
WITH_SPREAD = [*MEASURES, "rho_sd"]
MAIN_VIEWS = ["pooled", "new_target", "new_source"]
TOP = 3  # the k of NDCG@k
RELEVANT = 10  # Only this many of the best sources have a gain in NDCG.
DECIMALS = 12  # Values are rounded before they are ranked, so that floating-point error does not break a tie.
QUALITIES = ["ndcg3", "spearman", "regret"]
AXES = ["source", "target", "both"]  # which language of a pair the bootstrap resamples

Contrasts = Sequence[tuple[str, str]]  # pairs of models, of which the second is subtracted from the first


# Accuracy


def views(predictions: pd.DataFrame) -> dict[str, "pd.Series[bool]"]:
    """The subsets of a table's rows that are scored separately, such as the predictions for an unseen target."""
    pooled, source, target = predictions["pooled"], predictions["new_source"], predictions["new_target"]
    return {
        "pooled": pooled,
        "new_target": target & ~source,
        "new_source": source & ~target,
        "measured": pooled & predictions["measured"],
        "measured_new_target": target & ~source & predictions["measured"],
        "same_script": pooled & predictions["same_script"],
        "cross_script": pooled & ~predictions["same_script"],
    }


def rho_and_r2(score: Floats, predicted: Floats) -> tuple[float, float]:
    """Pearson's ρ, and R² against the mean of these scores. Undefined where one side does not vary."""
    if not len(score) or np.ptp(score) == 0:
        return math.nan, math.nan
    rho = np.corrcoef(score, predicted)[0, 1] if np.ptp(predicted) > 1e-9 * np.ptp(score) else math.nan
    return float(rho), float(1 - np.mean((score - predicted) ** 2) / score.var())


def accuracy(predictions: pd.DataFrame, rows: "pd.Series[bool]") -> dict[str, float]:
    """The number of these rows, and ρ and R² on them for the model and for the baseline."""
    score, own, baseline = (
        predictions[name].to_numpy()[rows.to_numpy()] for name in ("score", "predicted", "no_features")
    )
    figures = *rho_and_r2(score, own), *rho_and_r2(score, baseline)
    return {"pairs": len(score), **dict(zip(MEASURES, figures, strict=True))}


def accuracy_table(
    predictions: Mapping[Any, pd.DataFrame], keys: Sequence[str], shown: Sequence[str] | None = MAIN_VIEWS
) -> pd.DataFrame:
    """A row for each table of predictions and each view that is `shown`, or every view if that is None.

    The name of a table is a value or a tuple, and `keys` gives a column's name to each of its parts.
    """
    return pd.DataFrame(
        [
            {**dict(zip(keys, name if len(keys) > 1 else [name], strict=True)), "view": view, **accuracy(table, rows)}
            for name, table in predictions.items()
            for view, rows in views(table).items()
            if shown is None or view in shown
        ],
        columns=[*keys, "view", "pairs", *MEASURES],
    )


def over_replicates(table: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """The mean of each measure over an accuracy table's replicates, and how ρ varies among them."""
    return (
        table.groupby([*keys, "view"], sort=False)
        .agg(replicates=("rho", "size"), **{name: (name, "mean") for name in MEASURES}, rho_sd=("rho", "std"))
        .reset_index()
    )


def as_metrics(table: pd.DataFrame, keys: Sequence[str], measures: Sequence[str] = MEASURES) -> dict[str, float]:
    """A table's figures under flat names, such as `tuned_forest_new_target_rho`. Names omit the view `pooled`."""
    return {
        "_".join([*(str(row[key]) for key in keys if row[key] not in ("", "pooled")), measure]): row[measure]
        for row in table.to_dict("records")
        for measure in measures
    }


def p_value(observed: float, null: Floats) -> float:
    """A one-sided permutation p-value. The observed value counts as a draw, and a NaN draw counts as larger."""
    return math.nan if math.isnan(observed) else float((1 + np.sum(~(null < observed))) / (1 + len(null)))


# Ranking quality: how well predictions choose a source for one target


def target_quality(predictions: pd.DataFrame) -> pd.DataFrame:
    """A row for each target with several sources, from the columns target, score and predicted."""
    rows = {
        target: quality(own["score"].to_numpy(), own["predicted"].to_numpy())
        for target, own in predictions.groupby("target", sort=False)
        if len(own) > 1
    }
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="target"), QUALITIES, float)


def quality(score: Floats, predicted: Floats) -> tuple[float, float, float]:
    """NDCG@3, Spearman's correlation, and regret: the best score minus that of the source chosen.

    Tied predictions count as the mean over their orders. Predictions that are all equal have a correlation of 0. Scores
    that are all equal give NaN.
    """
    if np.ptp(score) == 0:
        return np.nan, np.nan, np.nan
    predicted = np.round(predicted / np.ptp(score), DECIMALS)
    spearman = np.corrcoef(ranks(score), ranks(predicted))[0, 1] if np.ptp(predicted) else 0.0
    regret = score.max() - score[predicted == predicted.max()].mean()
    return float(ndcg(score, predicted)), float(spearman), float(regret)


def ndcg(score: Floats, predicted: Floats) -> Floats:
    """NDCG@3 with LangRank's gains, for `predicted` as [sources], or for each column of [sources, models]."""
    gains, (ahead, tied) = 2.0 ** relevance(score) - 1, _ahead_and_tied(predicted)
    places = np.arange(len(score))
    discounts = (places < TOP) / np.log2(places + 2)
    sums = np.cumsum([0, *discounts])
    return np.asarray(gains @ ((sums[ahead + tied] - sums[ahead]) / tied) / (np.sort(gains)[::-1] @ discounts))


def relevance(score: Floats) -> Numbers:
    """LangRank's relevance: 10 for the best source, down to 1 for the tenth, and 0 after. Ties get the higher value."""
    return np.maximum(RELEVANT - _ahead_and_tied(score)[0], 0)


def ranks(values: Floats) -> Floats:
    """Ranks, with 1 for the greatest value. Tied values get their mean rank."""
    ahead, tied = _ahead_and_tied(values)
    return ahead + (tied + 1) / 2


def _ahead_and_tied(values: Floats) -> tuple[Numbers, Numbers]:
    """For each value, how many in its column are greater, and how many are equal, itself included."""
    return (values[:, None] < values).sum(axis=1), (values[:, None] == values).sum(axis=1)


# Bootstrap intervals


class Fit(NamedTuple):
    """How well predictions fit the scores, in the sample and in each resample."""

    rho: Floats  # Pearson's correlation
    r2: Floats


@dataclass(frozen=True)
class Bootstrap:
    """Resamples languages rather than pairs, because pairs that share a language are far from independent.

    Every figure comes as an array: its value in the sample, followed by its value in each resample. The draws depend
    only on the seed and the number of languages, so the difference of two models on the same pairs is paired.
    """

    resamples: int
    seed: int

    def fit(self, rows: pd.DataFrame, columns: Sequence[str], axis: str, languages: pd.Index) -> list[Fit]:
        """How well each of these columns predicts the column `score`, when `languages` are resampled.

        A pair counts as often as its source was drawn, or its target, or on `both` axes the product of the two.
        """
        counts = _resample_counts(len(languages), self)
        terms = [moments(rows["score"].to_numpy(float), rows[column].to_numpy(float)) for column in columns]
        if axis == "both":
            source, target = ends(rows, languages)
            weights = counts[:, source] * counts[:, target]
            return [weighted_fit(own, weights) for own in terms]
        # A language's pairs are drawn together, so their terms are summed first. That saves memory on large tables.
        indices = languages.get_indexer(pd.Index(rows[axis]))
        sums = (np.column_stack([np.bincount(indices, term, len(languages)) for term in own.T]) for own in terms)
        return [weighted_fit(own.astype(float), counts) for own in sums]

    def mean(self, values: "pd.Series[float]") -> Floats:
        """The mean of one value for each language. Languages whose value is NaN are left out."""
        defined = values.dropna().to_numpy()
        if not len(defined):
            return np.full(1 + self.resamples, np.nan)
        return np.asarray(_resample_counts(len(defined), self) @ defined / len(defined))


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
def _resample_counts(languages: int, bootstrap: Bootstrap) -> Floats:
    """[1 + resamples, languages]: how often each language is drawn. The first row is the sample itself."""
    chances = np.full(languages, 1 / languages)
    draws = stream("bootstrap", bootstrap.seed).multinomial(languages, chances, bootstrap.resamples)
    return np.vstack([np.ones(languages), draws])


# Comparing models


def add_comparison(
    found: Findings, predictions: Mapping[str, pd.DataFrame], contrasts: Contrasts, resamples: int, seed: int
) -> None:
    """Add tables and metrics to `found` that compare each model with the baseline, and each contrast's two models."""
    rows = pd.concat([table.assign(model=model) for model, table in predictions.items()], ignore_index=True)
    columns = ["model", "hidden", "source", "target", "measured", "same_script", "pooled", "score", "predicted"]
    accuracy = accuracy_table(predictions, ["model"], shown=None)
    intervals = rho_intervals(predictions, contrasts, resamples, seed)
    found.tables.update(predictions=rows[columns], accuracy=accuracy, intervals=intervals)
    found.tables.update(quality_intervals(predictions, resamples, seed))

    # The tables have every figure. In the metrics, only the first model of a contrast has all views and intervals.
    main = {model for model, _ in contrasts}
    shown = accuracy[(accuracy["view"] == "pooled") | accuracy["model"].isin(main)]
    found.metrics.update(as_metrics(shown, ["model", "view"]))
    for measure in found.tables["ranking"].query("minus == ''").to_dict("records"):
        found.metrics[f"{measure['model']}_{measure['quality']}"] = measure["mean"]
    found.metrics.update(interval_metrics(intervals[intervals["model"].isin(main)]))


def rho_intervals(
    predictions: Mapping[str, pd.DataFrame], contrasts: Contrasts, resamples: int, seed: int
) -> pd.DataFrame:
    """95% intervals of each model's ρ, of its lead over the baseline, and of one model's lead over another.

    The models of a contrast must have the same pairs and folds.
    """
    bootstrap, rows = Bootstrap(resamples, seed), []
    for model, table in predictions.items():
        others = {other: predictions[other]["predicted"] for first, other in contrasts if first == model}
        rivals = [*others] if model == BASELINE else [BASELINE, *others]
        for view in MAIN_VIEWS:
            seen = table.assign(**others)[views(table)[view]]
            languages = pd.Index(np.unique(seen[["source", "target"]].to_numpy(str)))
            for axis in AXES:
                own, *theirs = bootstrap.fit(seen, ["predicted", *rivals], axis, languages)
                rows.append((model, "", view, axis, *percentile_interval(own.rho)))
                for rival, fit in zip(rivals, theirs, strict=True):
                    rows.append((model, rival, view, axis, *percentile_interval(own.rho - fit.rho)))
    return pd.DataFrame(rows, columns=["model", "minus", "view", "resampled", "rho", "low", "high"])


def interval_metrics(intervals: pd.DataFrame) -> dict[str, float]:
    """The pooled rows of `rho_intervals`, under names such as `a_source_low` and `a_minus_b_rho`."""
    rows = intervals[intervals["view"] == "pooled"]
    rows = rows.assign(minus=rows["minus"].where(rows["minus"] == "", "minus_" + rows["minus"]))
    leads = as_metrics(rows[rows["minus"] != ""], ["model", "minus"], ["rho"])
    return leads | as_metrics(rows, ["model", "minus", "resampled"], ["low", "high"])


def quality_intervals(predictions: Mapping[str, pd.DataFrame], resamples: int, seed: int) -> dict[str, pd.DataFrame]:
    """Ranking quality for each held-out target, and its means with 95% intervals over targets."""
    bootstrap, targets, rows = Bootstrap(resamples, seed), [], []
    for model, table in predictions.items():
        table = table[views(table)["new_target"]]
        own = target_quality(table)
        targets.append(own.reset_index().assign(model=model)[["model", "target", *QUALITIES]])
        sides = {"": own}
        if model != BASELINE:
            sides[BASELINE] = own - target_quality(table.assign(predicted=table[BASELINE]))
        for rival, qualities in sides.items():
            rows += [(model, rival, name, *percentile_interval(bootstrap.mean(qualities[name]))) for name in QUALITIES]
    return {
        "ranking": pd.DataFrame(rows, columns=["model", "minus", "quality", "mean", "low", "high"]),
        "ranking_by_target": pd.concat(targets, ignore_index=True),
    }
