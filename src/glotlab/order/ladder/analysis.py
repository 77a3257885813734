"""What each rung finds, and how that changes from the lowest rung to the highest.

Intervals here are Student's, over the languages. Each language has its own permutations and initial weights, so they
include the noise of both. They take related languages as independent.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from glotlab.findings import Findings, NotEnoughData
from glotlab.order.competence import NGRAM
from glotlab.order.curves import by_theta
from glotlab.order.labels import Labels
from glotlab.order.statistics import asymmetries, free_fixed_p, signed_rank_p

METRICS = ("ladder_gap_max", "ladder_asymmetry_p", "ladder_free_fixed_p")
RUNG = ["rung", "sentences", "model"]


class Estimate(NamedTuple):
    measure: str
    estimate: float
    low: float
    high: float
    p: float  # From the same rank test as in the main analysis.


def analyse_ladder(points: pd.DataFrame, learner: str, labels: Labels, alternative: str) -> Findings:
    """`points` is the point table of every rung, with the columns of `RUNG` added. `learner` gives the metrics."""
    languages = pd.concat(_languages(rows, labels) for _, rows in points.groupby("rung"))
    rungs: list[dict[Any, Any]] = []
    changes: list[dict[str, Any]] = []
    for name, own in languages.groupby("learner", sort=False):
        by_rung = [rows for _, rows in own.groupby("rung")]
        for rows in by_rung:
            rung = {"learner": name, **rows[RUNG].iloc[0].to_dict()}
            rungs += [rung | one._asdict() for one in _estimates(_measures(rows), labels, alternative)]
        if len(by_rung) > 1:
            change = _measures(by_rung[-1]) - _measures(by_rung[0])
            changes += [{"learner": name} | one._asdict() for one in _estimates(change, labels, alternative)]

    found = Findings.of(*METRICS)
    found.tables.update(points=points, languages=languages.reset_index(), rungs=pd.DataFrame(rungs))
    found.tables["changes"] = pd.DataFrame(changes, columns=["learner", *Estimate._fields])
    at_top = "learner == @learner and rung == rung.max()"
    p = found.tables["rungs"].query(at_top).set_index("measure")["p"]
    found.metrics.update(
        ladder_gap_max=languages.query(at_top)["gap"].max(),
        ladder_asymmetry_p=p["asymmetry"],
        ladder_free_fixed_p=p.get("free_fixed", math.nan),
    )
    return found


def _languages(rung: pd.DataFrame, labels: Labels) -> pd.DataFrame:
    """A row for each learner and language of one rung, indexed by language."""
    ngram, tables = by_theta(rung[rung["learner"] == NGRAM], "surprisal")[np.inf], []
    for learner, rows in rung.groupby("learner", sort=False):
        surprisal = by_theta(rows, "surprisal")
        measured = {
            **{column: rows[column].iloc[0] for column in RUNG},
            "surprisal_original": surprisal[np.inf],
            "gap": surprisal[np.inf] - ngram,
            "delta_irregular": by_theta(rows, "delta")[0.0],
            "asymmetry": asymmetries(surprisal),
        }
        tables.append(labels.table(surprisal.index).assign(learner=learner, **measured))
    return pd.concat(tables)


def _measures(languages: pd.DataFrame) -> pd.DataFrame:
    """ΔS grows as a learner improves, and differences grow with it. Those of its logarithm do not."""
    delta = languages["delta_irregular"]
    return languages[["gap", "delta_irregular", "asymmetry"]].assign(log_delta=np.log(delta.where(delta > 0)))


def _estimates(measures: pd.DataFrame, labels: Labels, alternative: str) -> Iterator[Estimate]:
    """Means over the languages. Then free order against fixed in ΔS at θ = 0, as a difference and as a ratio."""
    for name in "gap", "delta_irregular", "asymmetry":
        yield _mean(name, measures[name], alternative)
    try:
        yield _free_minus_fixed("free_fixed", measures["delta_irregular"], labels, alternative)
        if measures["log_delta"].notna().all():
            name, *logs, p = _free_minus_fixed("free_fixed_ratio", measures["log_delta"], labels, alternative)
            estimate, low, high = np.exp(logs)
            yield Estimate(name, estimate, low, high, p)
    except NotEnoughData:
        return


def _mean(name: str, values: "pd.Series[float]", alternative: str) -> Estimate:
    try:
        p = signed_rank_p(values, alternative)
    except NotEnoughData:
        return Estimate(name, values.mean(), math.nan, math.nan, math.nan)
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    return Estimate(name, values.mean(), float(low), float(high), p)


def _free_minus_fixed(name: str, values: "pd.Series[float]", labels: Labels, alternative: str) -> Estimate:
    p = free_fixed_p(values, labels.free, labels.fixed, alternative)
    free, fixed = (values[values.index.isin(group)] for group in (labels.free, labels.fixed))
    low, high = stats.ttest_ind(free, fixed, equal_var=False).confidence_interval()
    return Estimate(name, free.mean() - fixed.mean(), float(low), float(high), p)
