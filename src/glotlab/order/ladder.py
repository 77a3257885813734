"""The analysis of the scale ladder: each rung's results, and their change from the lowest rung to the highest.

Intervals here are Student's, over the languages. Each language has its own permutations and initial weights, so they
include the noise of both. They take related languages as independent. Tests are two-sided, since a change may go
either way.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from glotlab.findings import Findings, NotEnoughData
from glotlab.order.analysis import asymmetries, free_fixed_p, signed_rank_p
from glotlab.order.curves import by_theta
from glotlab.order.labels import Labels

METRICS = ("ladder_gap_max", "ladder_asymmetry_p", "ladder_free_fixed_p")
RUNG = ["rung", "sentences", "model"]
GAP = ["gap", "gap_low", "gap_high"]


class RungEstimate(NamedTuple):
    measure: str
    estimate: float
    low: float
    high: float
    p: float  # From the same rank test as in the main analysis.


def analyse_ladder(points: pd.DataFrame, learner: str, labels: Labels) -> Findings:
    """`points` is the point table of every rung, with the columns of `RUNG` and `GAP`. `learner` gives the metrics."""
    languages = pd.concat(_languages(rows, labels) for _, rows in points.groupby("rung"))
    rungs: list[dict[Any, Any]] = []
    changes: list[dict[str, Any]] = []
    for name, own in languages.groupby("learner", sort=False):
        by_rung = [rows for _, rows in own.groupby("rung")]
        for rows in by_rung:
            smallest = rows.sort_values(["sentences", "vocab_size"]).iloc[0]  # Some texts are too small.
            rung = {"learner": name, **smallest[RUNG].to_dict()}
            rungs += [rung | one._asdict() for one in _estimates(_measures(rows), labels)]
        if len(by_rung) > 1:
            change = _measures(by_rung[-1]) - _measures(by_rung[0])
            changes += [{"learner": name} | one._asdict() for one in _estimates(change, labels)]

    found = Findings.of(*METRICS)
    found.tables.update(points=points, languages=languages.reset_index(), rungs=pd.DataFrame(rungs))
    found.tables["changes"] = pd.DataFrame(changes, columns=["learner", *RungEstimate._fields])
    at_top = "learner == @learner and rung == rung.max()"
    p = found.tables["rungs"].query(at_top).set_index("measure")["p"]
    found.metrics.update(
        ladder_gap_max=languages.query(at_top)["gap"].max(),
        ladder_asymmetry_p=p["asymmetry"],
        ladder_free_fixed_p=p.get("free_fixed", math.nan),
    )
    return found


def _languages(rung: pd.DataFrame, labels: Labels) -> pd.DataFrame:
    """A row for each learner and language of one rung, indexed by language. The n-gram has no gap."""
    tables = []
    for _, rows in rung.groupby("learner", sort=False):
        original = rows[rows["perturbation"] == "original"].set_index("language")
        table = labels.table(original.index).join(original[["learner", *RUNG, "vocab_size", *GAP]])
        measured = {
            "surprisal_original": original["surprisal"],
            "delta_irregular": by_theta(rows, "delta")[0.0],
            "asymmetry": asymmetries(by_theta(rows, "surprisal")),
        }
        tables.append(table.assign(**measured))
    return pd.concat(tables)


def _measures(languages: pd.DataFrame) -> pd.DataFrame:
    """ΔS grows as a learner improves, and so do differences between languages. Differences in log ΔS do not."""
    delta = languages["delta_irregular"]
    return (
        languages[["gap", "delta_irregular", "asymmetry"]]
        .astype(float)
        .assign(log_delta=np.log(delta.where(delta > 0)))
    )


def _estimates(measures: pd.DataFrame, labels: Labels) -> Iterator[RungEstimate]:
    """The means over languages, then free against fixed order in ΔS at θ = 0, as a difference and a ratio."""
    for name in "gap", "delta_irregular", "asymmetry":
        if measures[name].notna().all():
            yield _mean(name, measures[name])
    try:
        yield _free_minus_fixed("free_fixed", measures["delta_irregular"], labels)
        if measures["log_delta"].notna().all():
            name, *logs, p = _free_minus_fixed("free_fixed_ratio", measures["log_delta"], labels)
            estimate, low, high = np.exp(logs)
            yield RungEstimate(name, estimate, low, high, p)
    except NotEnoughData:
        return


def _mean(name: str, values: "pd.Series[float]") -> RungEstimate:
    try:
        p = signed_rank_p(values, "two-sided")
    except NotEnoughData:
        return RungEstimate(name, values.mean(), math.nan, math.nan, math.nan)
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    return RungEstimate(name, values.mean(), float(low), float(high), p)


def _free_minus_fixed(name: str, values: "pd.Series[float]", labels: Labels) -> RungEstimate:
    p = free_fixed_p(values, labels.free, labels.fixed, "two-sided")
    free, fixed = (values[values.index.isin(group)] for group in (labels.free, labels.fixed))
    low, high = stats.ttest_ind(free, fixed, equal_var=False).confidence_interval()
    return RungEstimate(name, free.mean() - fixed.mean(), float(low), float(high), p)
