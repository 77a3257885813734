"""Score held-out predictions, always with the no-features baseline's figures beside them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from glotlab.arrays import Floats

BASELINE = "no_features"
MEASURES = ["rho", "r2", "no_features_rho", "no_features_r2"]
WITH_SPREAD = [*MEASURES, "rho_sd"]
MAIN_VIEWS = ["pooled", "new_target", "new_source"]


def views(predictions: pd.DataFrame) -> dict[str, "pd.Series[bool]"]:
    """The questions that one set of predictions answers, and the rows that answer each."""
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
    """A table's figures under flat names, such as `tuned_forest_new_target_rho`. The pooled view goes unnamed."""
    return {
        "_".join([*(str(row[key]) for key in keys if row[key] not in ("", "pooled")), measure]): row[measure]
        for row in table.to_dict("records")
        for measure in measures
    }


def p_value(observed: float, null: Floats) -> float:
    """A one-sided p-value. The observed value counts among the draws, and an undefined draw counts against it."""
    return math.nan if math.isnan(observed) else float((1 + np.sum(~(null < observed))) / (1 + len(null)))
