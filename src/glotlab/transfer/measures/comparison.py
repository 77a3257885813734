"""Compare models under LOLO: accuracy in every view, ranking quality, and their intervals."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from glotlab.findings import Findings
from glotlab.transfer.measures.accuracy import BASELINE, MAIN_VIEWS, accuracy_table, as_metrics, views
from glotlab.transfer.measures.bootstrap import AXES, Bootstrap, percentile_interval
from glotlab.transfer.measures.quality import QUALITIES, target_quality

Contrasts = Sequence[tuple[str, str]]  # pairs of models, of which the second is subtracted from the first


def add_comparison(
    found: Findings, predictions: Mapping[str, pd.DataFrame], contrasts: Contrasts, resamples: int, seed: int
) -> None:
    """Compare every model with the baseline, and the two models of each contrast with one another."""
    rows = pd.concat([table.assign(model=model) for model, table in predictions.items()], ignore_index=True)
    columns = ["model", "hidden", "source", "target", "measured", "same_script", "pooled", "score", "predicted"]
    accuracy = accuracy_table(predictions, ["model"], shown=None)
    intervals = rho_intervals(predictions, contrasts, resamples, seed)
    found.tables.update(predictions=rows[columns], accuracy=accuracy, intervals=intervals)
    found.tables.update(quality_intervals(predictions, resamples, seed))

    # The tables have every figure. The metrics have all views and the intervals only for the models of a contrast.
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
