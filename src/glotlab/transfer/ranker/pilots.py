"""The user's own runs for a target: their means over seeds, their noise, and their scale beside the table's."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from glotlab.arrays import Floats
from glotlab.errors import InputError
from glotlab.transfer.ranker.calibration import COVERAGE
from glotlab.transfer.ranker.conditioning import Belief

IMPLAUSIBLE = 6  # pilots whose mean is this many standard deviations from its prediction are on another scale
FAR_BETTER = 10  # a score is in other units if converting it puts it near this many times as many of the table's


@dataclass(frozen=True)
class Scale:
    """A pilot's score is factor · the table's + offset. Advice is given on the pilots' scale."""

    factor: float = 1.0
    offset: float = 0.0
    is_guessed: bool = False  # if so, no interval can be trusted


def summarise_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """From a row a run of one target, a row a source: `score`, `runs`, and the mean's `variance` and 90% `margin`.

    The variance between seeds is pooled over the sources. It is taken as 0 when no source was run twice.
    """
    by_source = runs.groupby("source")["score"]
    sources = pd.DataFrame({"score": by_source.mean(), "runs": by_source.size()})
    if not (freedom := len(runs) - len(sources)):
        return sources.assign(variance=0.0, margin=0.0)
    variance = ((runs["score"] - by_source.transform("mean")) ** 2).sum() / freedom / sources["runs"]
    return sources.assign(variance=variance, margin=student_margin(freedom) * np.sqrt(variance))


def student_margin(freedom: int) -> float:
    """The t that Student's distribution stays within 90% of the time. SciPy would take longer to load than `rank` runs.

    With t = √freedom · tan(angle), the density of the angle is proportional to its cosine to the power freedom − 1.
    """
    edges = np.linspace(0, math.pi / 2, 10_001)
    mass = np.cumsum(np.cos((edges[1:] + edges[:-1]) / 2) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(np.interp(COVERAGE, mass / mass[-1], edges[1:]))


def task_scale(scores: Floats, table: Floats, ceiling: float) -> tuple[Scale, list[str]]:
    """A task's scores are shares or percentages, and the pilots may be either. There is a note if they differ."""
    if scores.min() < 0 or scores.max() > 100:
        extreme = scores.min() if scores.min() < 0 else scores.max()
        raise InputError(f"a pilot scores {extreme:g}, but this task's scores run from 0 to 1, or from 0 to 100")
    _refuse_mixed_units(scores, table * 100 / ceiling)
    return _in_units(100 if scores.max() > 1 else 1, ceiling)


def table_scale(scores: Floats, table: Floats) -> tuple[Scale, list[str]]:
    """The user's table may be in any units. Pilots are converted only if they clearly mix up shares and percentages."""
    if min(scores.min(), table.min()) < 0 or max(scores.max(), table.max()) > 100 or 1 < table.max() < 10:
        return Scale(), []
    own, ceiling = (100 if values.max() > 1 else 1 for values in (scores, table))
    _refuse_mixed_units(scores, table * 100 / ceiling)
    if _fits_far_better(scores.max() * ceiling / own, scores.max(), table):
        return _in_units(own, ceiling)
    return Scale(), []


def _in_units(own: float, ceiling: float) -> tuple[Scale, list[str]]:
    """For pilots that run up to `own`, and a table that runs up to `ceiling`."""
    units = "percentages" if own == 100 else "shares from 0 to 1"
    notes = [] if own == ceiling else [f"The pilots are read as {units}, and all scores are given in those units."]
    return Scale(own / ceiling), notes


def _refuse_mixed_units(scores: Floats, percentages: Floats) -> None:
    """Some runs are at most 1, far below all the others, and only as shares are they like the table's scores."""
    low, high = scores[scores <= 1].max(initial=0), scores[scores > 1].min(initial=math.inf)
    if 10 * low < high < math.inf and _fits_far_better(100 * low, low, percentages):
        raise InputError(
            f"the pilots seem to mix shares ({low:g}) and percentages ({high:g}). "
            "Give them all in the same units, and leave out any run that failed"
        )


def _fits_far_better(converted: float, score: float, table: Floats) -> bool:
    """Judged by how many of the table's scores are within a factor of two of each."""
    after, before = (np.count_nonzero((table > one / 2) & (table < one * 2)) for one in (converted, score))
    return bool(after > FAR_BETTER * before)


def are_implausible(scores: Floats, belief: Belief) -> bool:
    """The pilots are far from anything that the table expects. `scores` has NaN for the sources with no pilot."""
    rows = ~np.isnan(scores)
    return bool(abs((scores - belief.mean)[rows].mean()) > IMPLAUSIBLE * belief.deviation[rows].mean())


def guessed_scale(scores: Floats, belief: Belief) -> Scale:
    """The scale on which the belief matches the pilots in their mean, and in how much they differ from each other."""
    rows = np.flatnonzero(~np.isnan(scores))
    scores, mean, factors = scores[rows], belief.mean[rows], belief.factors[rows]
    expected_variance = mean.var() + factors.var(axis=0).sum() + belief.variance[rows].mean() * (1 - 1 / len(rows))
    factor = scores.std() / math.sqrt(expected_variance) if np.ptp(scores) > 0 else 1.0
    return Scale(factor, scores.mean() - factor * mean.mean(), is_guessed=True)
