"""Held-out accuracy of the default and the baselines on one score table, all on the same folds."""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glotlab.arrays import Floats
from glotlab.errors import InputError
from glotlab.findings import Findings
from glotlab.ranking.baselines import DEFAULT_NAME, MODEL, MODELS, compared_models
from glotlab.ranking.uncertainty import FEW_TARGETS, calibration_notes, told_apart_correctly
from glotlab.scores.score_table import ScoreTable, oriented_pairs
from glotlab.transfer.config import PAPERS_FOREST, ForestConfig
from glotlab.transfer.evaluation import predict_held_out
from glotlab.transfer.evidence import Evidence, blank_notes
from glotlab.transfer.forest_kernels import MOST_ROWS
from glotlab.transfer.measures import QUALITIES, Bootstrap, percentile_interval, target_quality
from glotlab.transfer.protocols import without_script

MEASURES = ["rho", "r2", *QUALITIES]
RESAMPLES = 2000
FEWEST_TARGETS = 3


@dataclass(frozen=True)
class Comparison:
    """`_low` and `_high` are 95% bootstrap intervals over targets. Scores are in the table's own direction.

    The first model is the reference, from which the others are subtracted. It is the default, unless the user left that
    out. Only the default has prediction intervals, so without it all that concerns them is NaN.
    """

    models: pd.DataFrame  # a row for each model: model, then each of MEASURES with its _low and _high
    differences: pd.DataFrame  # the same columns, for the reference minus each other model on the same resamples
    targets: pd.DataFrame  # a row for each target: target, pairs, and the reference's coverage, width and QUALITIES
    predictions: pd.DataFrame  # model, source, target, score, predicted; and the default's low and high
    intervals: dict[str, float]  # the default's coverage and width over all pairs, and `told_apart_correctly`
    notes: list[str]
    lower_is_better: bool

    @property
    def reference(self) -> str:
        return str(self.models["model"].iloc[0])

    def summary(self) -> dict[str, Any]:
        """All but the predictions, as plain values. What is undefined is NaN."""
        return {
            "pairs": int(self.targets["pairs"].sum()),
            "lower_is_better": self.lower_is_better,
            "default": DEFAULT_NAME,
            "models": self.models.set_index("model").to_dict("index"),
            "differences": self.differences.set_index("model").to_dict("index"),
            "intervals": self.intervals | {"targets": self.targets.set_index("target").to_dict("index")},
            "notes": self.notes,
        }

    def findings(self) -> Findings:
        """The tables and the main figures, as a study stores them."""
        metrics = {
            f"{row['model']}_{measure}": row[measure]
            for row in self.models.to_dict("records")
            for measure in ("rho", "r2", "ndcg3", "regret")
        }
        tables = {name: getattr(self, name) for name in ("models", "differences", "targets", "predictions")}
        return Findings(metrics | self.intervals, tables)


def cross_validate(
    table: ScoreTable, executor: Executor, forest: ForestConfig = PAPERS_FOREST, names: Sequence[str] = ()
) -> Comparison:
    """Compare the named models, or all. The forest's seed also seeds the bootstrap, as in the study."""
    sign = -1 if table.lower_is_better else 1
    pairs, evidence = oriented_pairs(table), Evidence(table.languages)
    choices = _count_targets_with_a_choice(pairs)
    evaluations = compared_models(evidence, pairs, table.pair_features, forest, names)
    held_out = {
        name: rows.sort_values(["target", "source"], ignore_index=True)
        for name, rows in predict_held_out(evaluations, executor, task_per_fold=True).items()
    }

    bootstrap = Bootstrap(RESAMPLES, forest.seed)
    measured = {name: _measures(rows, evidence, bootstrap) for name, rows in held_out.items()}
    reference, *others = measured
    leads = {name: measured[reference] - measured[name] for name in others}

    own, has_intervals = held_out[reference], reference == DEFAULT_NAME
    margin = own["margin"] if has_intervals else pd.Series(math.nan, own.index)
    covered = (own["score"] - own["predicted"]).abs() <= margin * (1 + 1e-9)
    cover = pd.DataFrame({"coverage": covered if has_intervals else math.nan, "width": 2 * margin})
    by_target = cover.groupby(own["target"], sort=False)
    per_target = by_target.mean().join(target_quality(own))
    per_target.insert(0, "pairs", by_target.size())
    intervals = {name: float(cover[name].mean()) for name in cover.columns}

    rows = pd.concat([rows.assign(model=name) for name, rows in held_out.items()], ignore_index=True)
    rows[["score", "predicted"]] *= sign
    # The reference's rows come first, so its margins line up with them, and the other models get NaN.
    rows = rows.assign(low=rows["predicted"] - margin, high=rows["predicted"] + margin)
    notes = [*blank_notes(evidence), *(calibration_notes(pairs) if has_intervals else [])]
    if untested := len(pairs) - len(own):
        notes.append(
            f"Pairs of one language's two scripts ({untested:,}) are not tested, since a language is never its own "
            "source. Other languages' folds still train on them."
        )
    if choices < FEW_TARGETS:
        notes.append(f"With only {choices} targets to rank for, every figure and interval is rough.")
    models = _summary(measured)
    notes += _skill_notes(models.iloc[0])
    return Comparison(
        models,
        _summary(leads),
        per_target.reset_index(),
        rows[["model", "source", "target", "score", "predicted", "low", "high"]],
        intervals | {"told_apart_correctly": told_apart_correctly(own) if has_intervals else math.nan},
        notes,
        table.lower_is_better,
    )


def _count_targets_with_a_choice(pairs: pd.DataFrame) -> int:
    """How many target languages have sources that differ in score. A table that cannot be evaluated is refused."""
    sources, targets = without_script(pairs["source"]), without_script(pairs["target"])
    tested = pairs[sources != targets]
    varied = tested[tested.groupby("target")["score"].transform("nunique") > 1]
    choices = without_script(varied["target"]).nunique()
    if choices < FEWEST_TARGETS:
        raise InputError(
            f"holding a target out needs at least {FEWEST_TARGETS} targets whose sources differ in score, "
            f"and there {'is' if choices == 1 else 'are'} {choices}. `rank` can still use the table"
        )
    for hidden in targets[tested.index].unique():
        if ((sources == hidden) | (targets == hidden)).all():
            raise InputError(f"every pair has {hidden} at one end, so holding it out leaves nothing to train on")
    return choices


def _skill_notes(reference: "pd.Series[Any]") -> list[str]:
    """Warn when the reference is not shown to beat chance, in which case a lead over a baseline may mean nothing.

    Hiding a target moves the training means away from it. So on pure noise models differ by how far they fall below
    chance, and a paired interval can exclude zero.
    """
    unshown = {
        "spearman_low": "order a target's sources better than chance: the 95% interval of its Spearman is not above "
        "zero. So a lead over another model in NDCG@3, Spearman or regret may mean nothing.",
        "rho_low": "predict the scores: the 95% interval of its ρ is not above zero. So a lead in ρ or R² may mean "
        "nothing. On pure noise a baseline's held-out ρ is often negative, and easy to beat.",
    }
    subject = "The default" if reference["model"] == DEFAULT_NAME else reference["model"]
    return [f"{subject} is not shown to {text}" for low, text in unshown.items() if not reference[low] > 0]


def _measures(rows: pd.DataFrame, evidence: Evidence, bootstrap: Bootstrap) -> Floats:
    """[1 + resamples, MEASURES]. ρ and R² pool the pairs of all targets.

    The targets are resampled in the study's orders, by code for ρ and R² and by Glottocode for the others. So the
    same predictions get the same intervals here as there.
    """
    (fit,) = bootstrap.fit(rows, ["predicted"], "target", pd.Index(rows["target"].unique()))
    qualities = target_quality(rows)
    qualities = qualities.loc[sorted(qualities.index, key=lambda code: evidence.languages[code].glottocode)]
    return np.column_stack([*fit, *(bootstrap.mean(qualities[name]) for name in QUALITIES)])


def _summary(measured: Mapping[str, Floats]) -> pd.DataFrame:
    rows = []
    for name, values in measured.items():
        row: dict[str, object] = {"model": name}
        for measure, draws in zip(MEASURES, values.T, strict=True):
            row |= zip((measure, f"{measure}_low", f"{measure}_high"), percentile_interval(draws), strict=True)
        rows.append(row)
    ends = ("", "_low", "_high")
    return pd.DataFrame(rows, columns=["model", *(measure + end for measure in MEASURES for end in ends)])


LONG_SECONDS = 90
RESULT_KILOBYTES = 1  # for each pair and model: its design, and its predictions until all folds are done


class Workload(NamedTuple):
    threads: int  # as many folds at once as there are cores and memory for
    notice: str  # what to tell the user beforehand, or nothing if the wait is short


def plan_workload(
    table: ScoreTable, names: Sequence[str], forest: ForestConfig, cores: int, free_bytes: int
) -> Workload:
    """Refuse a table that one of the named models cannot take, or on which even one fold would not fit in memory."""
    pairs, folds = len(table.pairs), without_script(table.pairs["target"].drop_duplicates()).nunique()
    if "paper_forest" in names and forest.engine == "pairs" and pairs > MOST_ROWS:
        others = [name for name in MODELS if name in names and name != "paper_forest"]
        raise InputError(f"the table has {pairs:,} pairs, and paper_forest takes up to {MOST_ROWS:,}. {_fix(others)}")

    result_bytes = 1000 * RESULT_KILOBYTES * pairs * len(names)
    fold_bytes = {name: 1000 * MODELS[name].kilobytes * pairs for name in names}
    threads = min(cores, int((free_bytes - result_bytes) / max(fold_bytes.values())))
    if threads < 1:
        needed = result_bytes + max(fold_bytes.values())
        fitting = [name for name in names if result_bytes + fold_bytes[name] <= free_bytes]
        raise InputError(
            f"the table's {pairs:,} pairs need about {needed / 1e9:.1f} GB of memory, "
            f"and {free_bytes / 1e9:.1f} GB is free. {_fix(fitting)}"
        )

    seconds = {name: MODELS[name].microseconds * pairs * folds / 1e6 / threads for name in names}
    if (total := sum(seconds.values())) < LONG_SECONDS:
        return Workload(threads, "")
    notice = (
        f"Holding out {folds:,} targets in turn from {pairs:,} pairs will take roughly {total / 60:,.0f} minutes on "
        f"{threads} {'core' if threads == 1 else 'cores'}."
    )
    if len(names) > 1:
        slow = ", ".join(name for name in names if seconds[name] >= max(seconds.values()) / 2)
        notice += f" Most of that is for {slow}. You can choose models with {MODEL}."
    return Workload(threads, notice)


def _fix(possible: Sequence[str]) -> str:
    choice = f", or choose among {', '.join(possible)} with {MODEL}" if possible else ""
    return f"Keep fewer languages{choice}"
