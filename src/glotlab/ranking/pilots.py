"""Pilots, which are the user's own runs for a target.

This module averages them over seeds, finds their units, and merges them with the table's scores and the model's
predictions into one score for each source.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from glotlab.arrays import Flags, Floats, Numbers
from glotlab.errors import InputError
from glotlab.messages import Routine
from glotlab.ranking.score_model import Forecast, ScoreModel
from glotlab.ranking.training_scores import TrainingScores
from glotlab.ranking.uncertainty import COVERAGE, USUAL_SHIFT, ScoreDistribution, Shortlist

PILOT_ORIGIN, TABLE_ORIGIN = "your pilot", "your table"
AGREEMENT = 0.1  # a pilot agrees with the table if it is within this many standard deviations of the target's scores
IMPLAUSIBLE = 6  # pilots whose mean is this many standard deviations from its prediction are on another scale
FAR_BETTER = 10  # a score is in other units if converting it brings this many times more of the table's scores near it


@dataclass(frozen=True)
class PilotScale:
    """A pilot's score is factor · the table's + offset. Advice is given on the pilots' scale."""

    factor: float = 1.0
    offset: float = 0.0
    is_guessed: bool = False  # if so, predictions get no interval


def summarise_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """Average one target's runs by source: `score`, `runs`, and the mean's `variance` and 90% `margin`.

    The variance between seeds is pooled over the sources. It is taken as 0 when no source was run twice.
    """
    by_source = runs.groupby("source")["score"]
    sources = pd.DataFrame({"score": by_source.mean(), "runs": by_source.size()})
    if not (freedom := len(runs) - len(sources)):
        return sources.assign(variance=0.0, margin=0.0)
    variance = ((runs["score"] - by_source.transform("mean")) ** 2).sum() / freedom / sources["runs"]
    from scipy.special import stdtrit  # SciPy is slow to import, and `rank` needs it only for repeated runs.

    student_t = stdtrit(freedom, (1 + COVERAGE) / 2)
    return sources.assign(variance=variance, margin=student_t * np.sqrt(variance))


def units_for_task(scores: Floats, table: Floats, ceiling: float) -> tuple[PilotScale, list[str]]:
    """The pilots' units, with a note if they are shares and the task's scores are percentages, or the reverse."""
    if scores.min() < 0 or scores.max() > 100:
        extreme = scores.min() if scores.min() < 0 else scores.max()
        raise InputError(f"a pilot scores {extreme:g}, but this task's scores run from 0 to 1, or from 0 to 100")
    _refuse_mixed_units(scores, table * 100 / ceiling)
    return _in_units(100 if scores.max() > 1 else 1, ceiling)


def units_for_user_table(scores: Floats, table: Floats) -> tuple[PilotScale, list[str]]:
    """The user's table may be in any units. Pilots are converted only if they clearly mix up shares and percentages."""
    if min(scores.min(), table.min()) < 0 or max(scores.max(), table.max()) > 100 or 1 < table.max() < 10:
        return PilotScale(), []
    own, ceiling = (100 if values.max() > 1 else 1 for values in (scores, table))
    _refuse_mixed_units(scores, table * 100 / ceiling)
    if _fits_far_better(scores.max() * ceiling / own, scores.max(), table):
        return _in_units(own, ceiling)
    return PilotScale(), []


def _in_units(own: float, ceiling: float) -> tuple[PilotScale, list[str]]:
    """The scale of pilots whose maximum is `own`, against a table whose maximum is `ceiling`."""
    units = "percentages" if own == 100 else "shares from 0 to 1"
    notes = [] if own == ceiling else [f"The pilots are read as {units}, and all scores are given in those units."]
    return PilotScale(own / ceiling), notes


def _refuse_mixed_units(scores: Floats, percentages: Floats) -> None:
    """Refuse runs of which some are at most 1, far below the rest, and match the table only when read as shares."""
    low, high = scores[scores <= 1].max(initial=0), scores[scores > 1].min(initial=math.inf)
    if 10 * low < high < math.inf and _fits_far_better(100 * low, low, percentages):
        raise InputError(
            f"the pilots seem to mix shares ({low:g}) and percentages ({high:g}). "
            "Give them all in the same units, and leave out any run that failed"
        )


def _fits_far_better(converted: float, score: float, table: Floats) -> bool:
    """Whether far more of the table's scores are within a factor of two of `converted` than of `score`."""
    after, before = (np.count_nonzero((table > one / 2) & (table < one * 2)) for one in (converted, score))
    return bool(after > FAR_BETTER * before)


@dataclass(frozen=True)
class MergedScores:
    """One target's scores from all origins. They are on the table's scale, and higher is better."""

    rows: pd.DataFrame  # a row for each pair. See `merge_scores`
    forecast: Forecast  # of the scores that the user would get
    scale: PilotScale
    notes: list[str]

    def shortlist(self, order: Numbers) -> Shortlist | None:
        """How many sources to try, in this order of the rows, with the tolerance on the pilots' scale."""
        found = None if self.scale.is_guessed else self.forecast.shortlist(order)
        return found._replace(tolerance=self.scale.factor * found.tolerance) if found else None


def merge_scores(
    training: TrainingScores, model: ScoreModel, pairs: pd.DataFrame, pilots: pd.DataFrame, units: PilotScale
) -> MergedScores:
    """Give each of one target's `pairs` its pilot's score, or else the table's measurement, or else a prediction.

    `pairs` has the table's scores, or NaN. `pilots` comes from `summarise_runs`, and is in these `units`.
    """
    pilots, from_table = pilots.reindex(pairs["source"]), model.forecast(pairs)
    is_pilot, in_table = pilots["score"].notna().to_numpy(), from_table.distribution.deviation == 0
    scale, notes = _check_scale(training, model, pairs, from_table, pilots["score"].to_numpy(float), units)
    scores = (pilots["score"].to_numpy(float) - scale.offset) / scale.factor
    noise = pilots["variance"].fillna(0).to_numpy(float) / scale.factor**2

    # The user's own table is taken to be from the pilots' setup, unless a pilot contradicts one of its scores.
    repeated = is_pilot & in_table
    spread = from_table.distribution.mean[in_table].std() if repeated.any() else 0.0
    allowed = AGREEMENT * spread + pilots["margin"].to_numpy(float) / scale.factor
    contradicted = (np.abs(scores - from_table.distribution.mean) > allowed)[repeated].any()
    same_setup = not (training.task or contradicted or scale.is_guessed)
    forecast = model.forecast_pilots(pairs, from_table, scores, noise, same_setup)
    # A task's published score gets the interval of the user's own run. ATLAS's gets that of its rounding.
    shown = forecast if is_pilot.any() or training.studies else from_table
    is_estimate = pairs["score"].notna().to_numpy() & ~in_table
    if is_pilot.any() and not same_setup and in_table.any():
        notes.append(Routine("The table's scores for the target are adjusted to your pilots, and shown as predicted."))
        in_table = np.zeros_like(in_table)

    published = _published_by_origin(training, pairs, scale)
    pilot_origins = [PILOT_ORIGIN if runs == 1 else f"{PILOT_ORIGIN}, {runs:.0f} runs" for runs in pilots["runs"]]
    table_origins = [", ".join(own) or TABLE_ORIGIN for own in published]
    margin, is_exact = np.nan if scale.is_guessed else shown.margin, in_table & (training.studies is None)
    rows = {
        "code": pairs["source"],
        "score": np.where(is_pilot, scores, shown.distribution.mean),
        "margin": np.select([is_pilot, is_exact], [pilots["margin"] / scale.factor, training.rounding], margin),
        "gap": shown.gap,
        "is_own": is_pilot | is_exact,
        "prior_score": from_table.prior.score,
        "basis": np.select([is_pilot | in_table, is_estimate], ["measured", "estimated"], "predicted"),
        "is_adjusted": in_table & _outside_published_range(scale.factor * shown.distribution.mean, published),
        "origin": np.select([is_pilot, in_table | is_estimate], [pilot_origins, table_origins], ""),
        "published": published,
    }
    return MergedScores(pd.DataFrame(rows), forecast, scale, notes)


def _check_scale(
    training: TrainingScores,
    model: ScoreModel,
    pairs: pd.DataFrame,
    from_table: Forecast,
    scores: Floats,
    units: PilotScale,
) -> tuple[PilotScale, list[str]]:
    """The pilots' scale, and a warning if they are far from their predictions. `scores` is NaN without a pilot."""
    rows = np.flatnonzero(~np.isnan(scores))
    if not len(rows):
        return units, []
    no_pilots = np.full(len(pairs), np.nan)
    before = model.forecast_pilots(pairs, from_table, no_pilots, np.zeros(len(pairs)), same_setup=False).distribution
    error = ((scores - units.offset) / units.factor - before.mean)[rows].mean()
    if not abs(error) > (USUAL_SHIFT if training.studies else IMPLAUSIBLE) * before.deviation[rows].mean():
        return units, []
    far = f"The pilots for {pairs['target'][0]} are far from any score that the table expects"
    if training.studies:
        return units, [f"{far}, so the intervals may be too narrow. Check that the task and the measure agree."]
    return _guess_scale(scores[rows], rows, before), [
        f"{far}, so they are taken to be on another scale. Predictions are roughly matched to them, and have no "
        "interval. Check that the task and the units agree."
    ]


def _guess_scale(scores: Floats, rows: Numbers, predicted: ScoreDistribution) -> PilotScale:
    """The scale on which the predictions for these rows have the mean and the variance of the pilots' scores."""
    mean, factors, variance = predicted.mean[rows], predicted.factors[rows], predicted.variance[rows]
    expected_variance = mean.var() + factors.var(axis=0).sum() + variance.mean() * (1 - 1 / len(rows))
    factor = scores.std() / math.sqrt(expected_variance) if np.ptp(scores) > 0 else 1.0
    return PilotScale(factor, scores.mean() - factor * mean.mean(), is_guessed=True)


def _published_by_origin(training: TrainingScores, pairs: pd.DataFrame, scale: PilotScale) -> list[dict[str, float]]:
    """For each pair, its score in each published table that has one."""
    found: dict[str, dict[str, float]] = {source: {} for source in pairs["source"]}
    if len(training.published):
        own = training.published[training.published["target"] == pairs["target"][0]]
        factor = 1 if scale.is_guessed else scale.factor
        for source, origin, score in zip(own["source"], own["origin"], own["score"], strict=True):
            found[source][origin] = factor * score
    return list(found.values())


def _outside_published_range(scores: Floats, published: list[dict[str, float]]) -> Flags:
    """Whether combining the tables moved each score outside its published range, so that it is no measurement."""
    least, most = (np.array([end(own.values(), default=np.nan) for own in published]) for end in (min, max))
    return np.asarray((scores < least - 1e-6) | (scores > most + 1e-6))
