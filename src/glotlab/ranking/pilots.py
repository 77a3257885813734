"""The user's own runs for a target: their means over seeds, their noise, and their scale beside the table's."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from glotlab.arrays import Flags, Floats, Numbers
from glotlab.errors import InputError
from glotlab.messages import Routine
from glotlab.ranking.score_model import Forecast, Predictor
from glotlab.ranking.tasks import TASKS
from glotlab.ranking.training_data import Reference
from glotlab.ranking.uncertainty import COVERAGE, Belief, Shortlist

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


PILOT_ORIGIN, TABLE_ORIGIN = "your pilot", "your table"
AGREEMENT = 0.1  # a pilot agrees with the table within this share of the standard deviation of the target's scores


@dataclass(frozen=True)
class Scored:
    """Scores are on the table's scale, and higher is better."""

    rows: pd.DataFrame  # for each asked pair: code, score, margin, gap, expected, basis, is_adjusted, origin, published
    forecast: Forecast  # of the scores that the user would get
    scale: Scale
    notes: list[str]

    def shortlist(self, order: Numbers) -> Shortlist | None:
        """For these rows in this order, with its tolerance on the pilots' scale."""
        found = None if self.scale.is_guessed else self.forecast.shortlist(order)
        return found._replace(tolerance=self.scale.factor * found.tolerance) if found else None


def score_sources(
    reference: Reference, predictor: Predictor, asked: pd.DataFrame, pilots: pd.DataFrame, units: Scale
) -> Scored:
    """`asked` has one target's pairs with the table's scores. `pilots` is from `summarise_runs`, in these `units`."""
    pilots, from_table = pilots.reindex(asked["source"]), predictor.forecast(asked)
    is_pilot, in_table = pilots["score"].notna().to_numpy(), from_table.belief.deviation == 0
    scale, notes = _check_scale(reference, predictor, asked, pilots["score"].to_numpy(float), units)
    scores = (pilots["score"].to_numpy(float) - scale.offset) / scale.factor
    noise = pilots["variance"].fillna(0).to_numpy(float) / scale.factor**2

    # The user's own table is taken to be from the pilots' setup, unless a pilot contradicts one of its scores.
    repeated = is_pilot & in_table
    spread = from_table.belief.mean[in_table].std() if repeated.any() else 0.0
    allowed = AGREEMENT * spread + pilots["margin"].to_numpy(float) / scale.factor
    contradicted = (np.abs(scores - from_table.belief.mean) > allowed)[repeated].any()
    same_setup = not (reference.task or contradicted or scale.is_guessed)
    forecast = predictor.forecast_pilots(asked, scores, noise, same_setup)
    shown = forecast if is_pilot.any() else from_table
    is_estimate = asked["score"].notna().to_numpy() & ~in_table
    if is_pilot.any() and not same_setup and in_table.any():
        notes.append(Routine("The table's scores for the target are adjusted to your pilots, and shown as predicted."))
        in_table = np.zeros_like(in_table)

    published = _published(reference, asked, scale)
    pilot_origins = [PILOT_ORIGIN if runs == 1 else f"{PILOT_ORIGIN}, {runs:.0f} runs" for runs in pilots["runs"]]
    table_origins = [", ".join(own) or TABLE_ORIGIN for own in published]
    margin = np.nan if scale.is_guessed else shown.margin
    rows = {
        "code": asked["source"],
        "score": np.where(is_pilot, scores, shown.belief.mean),
        "margin": np.select([is_pilot, in_table], [pilots["margin"] / scale.factor, reference.rounding], margin),
        "gap": shown.gap,
        "expected": from_table.expected,
        "basis": np.select([is_pilot | in_table, is_estimate], ["measured", "estimated"], "predicted"),
        "is_adjusted": in_table & _beyond(scale.factor * shown.belief.mean, published),
        "origin": np.select([is_pilot, in_table | is_estimate], [pilot_origins, table_origins], ""),
        "published": published,
    }
    return Scored(pd.DataFrame(rows), forecast, scale, notes)


def _check_scale(
    reference: Reference, predictor: Predictor, asked: pd.DataFrame, scores: Floats, units: Scale
) -> tuple[Scale, list[str]]:
    """The pilots' scale, and a warning if they do not fit it. `scores` has NaN for the sources with no pilot."""
    if np.isnan(scores).all():
        return units, []
    before = predictor.forecast_pilots(asked, np.full(len(asked), np.nan), np.zeros(len(asked)), same_setup=False)
    if not are_implausible(scores / units.factor, before.belief):
        return units, []
    far = f"The pilots for {asked['target'][0]} are far from any score that the table expects"
    if reference.task in TASKS:
        return units, [f"{far}, so the intervals may be too narrow. Check that the task and the measure agree."]
    return guessed_scale(scores, before.belief), [
        f"{far}, so they are taken to be on another scale. Predictions are roughly matched to them, and have no "
        "interval. Check that the task and the units agree."
    ]


def _published(reference: Reference, asked: pd.DataFrame, scale: Scale) -> list[dict[str, float]]:
    """For each pair, its score in each published table that has one."""
    found: dict[str, dict[str, float]] = {source: {} for source in asked["source"]}
    if len(reference.published):
        own = reference.published[reference.published["target"] == asked["target"][0]]
        factor = 1 if scale.is_guessed else scale.factor
        for source, origin, score in zip(own["source"], own["origin"], own["score"], strict=True):
            found[source][origin] = factor * score
    return list(found.values())


def _beyond(scores: Floats, published: list[dict[str, float]]) -> Flags:
    """Combining tables can put a score outside the range of its published ones, and then nobody measured it."""
    least, most = (np.array([end(own.values(), default=np.nan) for own in published]) for end in (min, max))
    return np.asarray((scores < least - 1e-6) | (scores > most + 1e-6))
