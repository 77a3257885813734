"""One target's scores as the user should see them: their own pilots, the table's scores, and predictions."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from glotlab.arrays import Flags, Floats, Numbers
from glotlab.messages import Routine
from glotlab.transfer.ranker.calibration import Shortlist
from glotlab.transfer.ranker.pilots import Scale, are_implausible, guessed_scale
from glotlab.transfer.ranker.predictor import Forecast, Predictor
from glotlab.transfer.ranker.reference import Reference
from glotlab.transfer.ranker.tasks import TASKS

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
