"""How a target's scores stray from their predictions, and so what a few measured scores say about the others.

    score(s) = expected(s) + shift + stretch · (expected(s) − their mean) + traits(s) · weights + noise(s)

The shift and the stretch are the target's own, and vary together as they did on held-out targets. So when the best
few sources beat their predictions, the poor ones rise only as far as they did for those targets. Conditioning is
Gaussian, and is not misled by pilots that were chosen for their high predictions. Two guards keep a few surprising
scores from reversing the order: the noise grows to fit them, and the stretch has a floor.
"""

import math
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glotlab.arrays import Flags, Floats, Numbers
from glotlab.ranking.grouping import centred, group_means, rows_by_number
from glotlab.seeds import stream
from glotlab.transfer.protocols import without_script

SHARED = 0.5  # the share of the remaining variance that similar sources have in common
USUAL_SHIFT = 3  # standard deviations. A larger shift comes from another setup, and says nothing about the stretch
LEAST_STRETCH = -0.7  # measured scores may flatten the predicted differences this far, and never reverse them
NOISE_FREEDOM = 4  # the degrees of freedom of Student's distribution, which a target's noise follows
NOISE_MULTIPLES = 2 ** np.arange(0, 12, 0.125)  # of the usual variance, among which a target's own is chosen
PRIOR_TARGETS = 5  # a source's own noise is shrunk to the average as if by this many targets


class Expected(NamedTuple):
    """Predictions before any of the target's scores is seen. Each field has a row a pair."""

    score: Floats
    level: Floats  # the predicted mean of the target's scores
    spread: Floats  # their predicted standard deviation
    source: Numbers  # the place among the languages
    traits: Floats  # [pairs, traits]: sources with similar traits err together. A row's length is about 1
    doubt: Floats  # further variance for a source that the model has not seen, in squared spreads

    def take(self, rows: Numbers) -> "Expected":
        return Expected._make(field[rows] for field in self)


@dataclass(frozen=True)
class Belief:
    """A normal distribution over one target's scores, whose covariance is factors · factorsᵀ + diag(variance)."""

    mean: Floats
    factors: Floats
    variance: Floats

    @property
    def deviation(self) -> Floats:
        """The standard deviation of each score."""
        return np.asarray(np.sqrt((self.factors**2).sum(axis=1) + self.variance))

    def given(self, rows: Numbers, scores: Floats, noise: Floats | float = 0.0) -> "Belief":
        """The belief after these rows were measured, with errors of variance `noise`."""
        seen, total = self.factors[rows], self.variance[rows] + noise
        root = np.linalg.inv(np.linalg.cholesky(np.eye(seen.shape[1]) + seen.T @ (seen / total[:, None]))).T
        factors, variance = self.factors @ root, self.variance.copy()
        mean = self.mean + factors @ (factors[rows].T @ ((scores - self.mean[rows]) / total))
        unexplained = noise / total  # of a measured row's own part
        mean[rows] = scores + unexplained * (mean[rows] - scores)
        factors[rows] *= unexplained[:, None]
        variance[rows] *= unexplained
        return Belief(mean, factors, variance)

    def noise_multiple(self, rows: Numbers, scores: Floats, noise: Floats | float = 0.0) -> float:
        """The likeliest multiple of the variance, given these scores. It is 1 unless they are improbable."""
        root = np.sqrt(self.variance[rows] + noise)
        axes, lengths, _ = np.linalg.svd(self.factors[rows] / root[:, None], full_matrices=False)
        errors = (scores - self.mean[rows]) / root
        along, totals = (axes.T @ errors) ** 2, lengths**2 + NOISE_MULTIPLES[:, None]
        # The prior on the multiple counts as further errors of the usual size, which no factor explains.
        count, squares = len(rows) - len(along) + NOISE_FREEDOM, errors @ errors - along.sum() + NOISE_FREEDOM
        misfit = (np.log(totals) + along / totals).sum(axis=1)
        return float(NOISE_MULTIPLES[np.argmin(misfit + count * np.log(NOISE_MULTIPLES) + squares / NOISE_MULTIPLES)])

    def draws(self, count: int, random: np.random.Generator) -> Floats:
        """[count, sources]."""
        shared = random.standard_normal((count, self.factors.shape[1])) @ self.factors.T
        return np.asarray(self.mean + shared + random.standard_normal(shared.shape) * np.sqrt(self.variance))


class ErrorModel:
    """Fitted by moments to held-out predictions and their true scores. `case` numbers the targets from 0."""

    def __init__(self, expected: Expected, scores: Floats, case: Numbers, languages: int) -> None:
        errors, advantage = scores - expected.score, expected.score - expected.level
        steps = centred(advantage, case)
        # The ridge keeps a target whose predictions are nearly equal from getting a wild stretch.
        stretch = group_means(steps * errors, case) / group_means(steps**2 + 0.05 * expected.spread**2, case)
        shift = group_means(errors - stretch[case] * advantage, case)
        # One made-up target is added, so that a small table leaves room for both.
        unit = expected.spread.mean()
        both = np.vstack([np.column_stack([shift / unit, stretch]), np.diag([1.0, 0.5])])
        self._shift_and_stretch = np.linalg.cholesky(both.T @ both / (len(shift) + 1)) * [[unit], [1]]

        self._unit = unit
        squares = ((errors - shift[case] - stretch[case] * advantage) / self._scale(expected)) ** 2
        self._variance = max(squares.mean(), 1e-4)
        sums, counts = (np.bincount(expected.source, weights, languages) for weights in (squares, None))
        self._by_source = (sums + PRIOR_TARGETS * self._variance) / (counts + PRIOR_TARGETS)

    def belief(self, expected: Expected) -> Belief:
        scale, own = self._scale(expected), self._by_source[expected.source]
        line = np.column_stack([np.ones(len(scale)), expected.score - expected.level]) @ self._shift_and_stretch
        shared = expected.traits * (scale * np.sqrt(SHARED * own))[:, None]
        variance = scale**2 * (1 - SHARED) * own + expected.spread**2 * expected.doubt
        return Belief(expected.score, np.hstack([line, shared]), variance)

    def belief_given(self, expected: Expected, rows: Numbers, scores: Floats, noise: Floats | float = 0.0) -> Belief:
        """As `Belief.given`, with the guards. An unusual part of the shift moves all scores alike."""
        belief = self.belief(expected)
        if not len(rows):
            return belief
        shift, usual = (scores - belief.mean[rows]).mean(), USUAL_SHIFT * belief.deviation[rows].mean()
        belief = replace(belief, mean=belief.mean + shift - np.clip(shift, -usual, usual))
        variance = belief.variance * belief.noise_multiple(rows, scores, noise)

        # The stretch joins the scores as a last row. If it ends below its floor, the mean is that at the floor.
        stretch = np.pad(self._shift_and_stretch[1], (0, belief.factors.shape[1] - 2))
        joint = Belief(np.append(belief.mean, 0), np.vstack([belief.factors, stretch]), np.append(variance, 0))
        after = joint.given(rows, scores, noise)
        covariance = after.factors @ after.factors[-1]
        mean = after.mean + max(LEAST_STRETCH - after.mean[-1], 0) * covariance / covariance[-1]
        return Belief(mean[:-1], after.factors[:-1], after.variance[:-1])

    def _scale(self, expected: Expected) -> Floats:
        """Errors grow with the target's spread, which is itself only a prediction, and so is shrunk to the mean."""
        return np.asarray(np.sqrt(expected.spread * self._unit))


COVERAGE = 0.9
FEW_TARGETS = 10  # fewer than these calibrate an interval only roughly
NEAR_BEST = 0.25  # a near-best source falls short of the best by at most this share of its lead over the median
MOST_REHEARSED = 250  # held-out targets, evenly spaced, for which the advice is given again
DRAWS = 400


class Shortlist(NamedTuple):
    length: int
    tolerance: float  # how far below the best score a near-best one may be
    targets: int  # how many held-out targets calibrate it


class Calibration:
    """Held-out predictions and their true scores, in cases: a target, or a target in one of several tables.

    Measured sources are described by `places`: their ranks by prediction, from 0 for the first to 1 for the last. Each
    case is given its true scores at the same places, so pilots that are top picks are calibrated as top picks.
    `targets` counts those whose scores differ by source, since no other says anything about the order.
    """

    def __init__(self, expected: Expected, scores: Floats, case: Numbers, languages: int, targets: int) -> None:
        self.errors, self.targets = ErrorModel(expected, scores, case, languages), targets
        self._expected, self._scores, self._case = expected, scores, case

    def interval_factor(self, places: Floats) -> float:
        """The half-width of a 90% interval, in standard deviations of the belief. NaN with too few cases."""
        if not len(places):
            belief = self.errors.belief(self._expected)
            return conformal_quantile(np.abs(self._scores - belief.mean) / belief.deviation, self._case.max() + 1)
        errors = [
            np.abs(scores - belief.mean)[hidden] / belief.deviation[hidden]
            for belief, scores, hidden in self._rehearsals(places)
        ]
        return conformal_quantile(np.concatenate(errors), len(errors))

    def shortlist(self, belief: Belief, order: Numbers, places: Floats) -> Shortlist | None:
        """How many of the rows in `order` to try for a 90% chance of a near-best one. None with too few cases.

        The belief gives that chance for each length. The list ends where it passes the threshold that would have
        been enough for 90% of the cases, as in adaptive conformal prediction sets.
        """
        random = stream("shortlist")
        too_short = []  # for each case, the believed chance of the longest list that has no near-best source
        for rehearsed, scores, _ in self._rehearsals(places):
            if not np.ptp(scores):  # any source is the best, so the case tests nothing
                continue
            own_order = np.argsort(-rehearsed.mean, kind="stable")
            needed = _first_near_best(scores[None], own_order)[0]
            too_short.append(np.mean(_first_near_best(rehearsed.draws(DRAWS, random), own_order) < needed))
        if math.isnan(threshold := conformal_quantile(np.array(too_short), len(too_short))):
            return None
        draws = belief.draws(5 * DRAWS, random)
        length = np.quantile(_first_near_best(draws, order), threshold, method="higher") + 1
        return Shortlist(int(length), float(np.median(tolerances(draws))), self.targets)

    def _rehearsals(self, places: Floats) -> Iterator[tuple[Belief, Floats, Flags]]:
        """For each case, the belief given its scores at these places, its true scores, and which stayed hidden."""
        cases = rows_by_number(self._case)
        for number, rows in enumerate(cases[:: math.ceil(len(cases) / MOST_REHEARSED)]):
            expected, scores = self._expected.take(rows), self._scores[rows]
            hidden = np.ones(len(rows), bool)
            ranked = np.argsort(-expected.score, kind="stable")
            hidden[ranked[_nearest_ranks(places, len(rows))]] = False
            if hidden.mean() < 0.2:  # nearly all is measured, so every fifth score is kept back to test on
                hidden[ranked[number % min(5, len(rows)) :: 5]] = True
            yield self.errors.belief_given(expected, np.flatnonzero(~hidden), scores[~hidden]), scores, hidden


def _nearest_ranks(places: Floats, count: int) -> Numbers:
    """Ranks from 0 among `count` sources, one for each place, and distinct as long as there are enough."""
    steps = np.arange(len(places))
    distinct = np.maximum.accumulate(np.round(np.sort(places) * (count - 1)).astype(int) - steps) + steps
    return np.asarray(np.minimum(distinct, count - 1))


def tolerances(scores: Floats) -> Floats:
    """For each row of [draws, sources], how far below the best a score may be and still count as near it."""
    return np.asarray(NEAR_BEST * (scores.max(axis=1) - np.median(scores, axis=1)))


def _first_near_best(scores: Floats, order: Numbers) -> Numbers:
    """For each row of [draws, sources], the first place in `order` that is near the best of the sources in it."""
    listed = scores[:, order]
    least = listed.max(axis=1) - tolerances(scores)
    return np.asarray((listed >= least[:, None]).argmax(axis=1))


def conformal_quantile(errors: Floats, cases: int) -> float:
    """The error that 90% stay within. NaN with one case, since nothing could be held out.

    Conformal prediction raises the quantile by 1/n for n independent errors. One target's errors are neither
    independent nor all alike, so this takes n as the number of cases, and raises it by half as much.
    """
    return float(np.quantile(errors, min(1, COVERAGE * (1 + 0.5 / cases)))) if cases > 1 else math.nan


def significant_lead(predicted: Floats, scores: Floats, target: Numbers) -> float:
    """The predicted lead at which a target's first source beats another nine times in ten.

    Fit P(first source wins) against its predicted lead: logistic, no intercept. Pairs with equal scores say nothing
    about the order, and are left out, as in a sign test.
    """
    firsts = pd.Series(predicted).groupby(target).idxmax().to_numpy()[target]
    leads, wins = predicted[firsts] - predicted, (np.sign(scores[firsts] - scores) + 1) / 2
    decided = (leads > 1e-9) & (wins != 0.5)
    leads, wins = leads[decided], wins[decided]
    if not len(leads) or target.max() == 0:
        return math.inf
    # One tie is added, so that in a small table with no upset not every lead is significant.
    leads, wins = np.append(leads, np.median(leads)), np.append(wins, 0.5)
    if leads @ (wins - 0.5) <= 0:
        return math.inf
    slope = 0.0
    for _ in range(25):  # Newton's method, which from zero rises steadily to the maximum of the likelihood
        chances = 1 / (1 + np.exp(-slope * leads))
        slope += leads @ (wins - chances) / (leads**2 @ (chances * (1 - chances)))
    return math.log(COVERAGE / (1 - COVERAGE)) / slope


def source_groups(rows: pd.DataFrame) -> list[int]:
    """A source joins the earliest group whose first source is not significantly better, or else starts a new one.

    A wide interval can thus put it in an earlier group than a surer source above it.
    """
    firsts: list[Mapping[Hashable, Any]] = []
    groups = []
    for row in rows.to_dict("records"):
        group = next((place for place, first in enumerate(firsts) if not _is_better(first, row)), len(firsts))
        if group == len(firsts):
            firsts.append(row)
        groups.append(group + 1)
    return groups


def _is_better(first: Mapping[Hashable, Any], row: Mapping[Hashable, Any]) -> bool:
    if "measured" in (first["basis"], row["basis"]):
        gap = math.hypot(first["margin"], row["margin"])
    else:  # the doubt about the target's level is common to both
        gap = max(first["gap"], row["gap"])
    return bool(first["score"] - row["score"] > gap)


def told_apart_correctly(rows: pd.DataFrame) -> float:
    """Of the sources that `rank` would set below its first group, the share that score below its first, ties aside."""
    first = rows.loc[rows.groupby("target")["predicted"].transform("idxmax")].set_axis(rows.index)
    apart = first["predicted"] - rows["predicted"] > np.maximum(first["gap"], rows["gap"])
    return float((first["score"] > rows["score"])[apart & (first["score"] != rows["score"])].mean())


def calibration_notes(pairs: pd.DataFrame) -> list[str]:
    """`Predictor` holds out a target in one script at a time, and so tests it with the other's scores at hand."""
    languages = without_script(pairs["target"].drop_duplicates())
    if not (twice := ", ".join(languages[languages.duplicated()].unique())):
        return []
    return [
        f"Some targets come in several scripts ({twice}). Intervals and groups are calibrated with one script held "
        "out at a time, so they may be too narrow for a new language."
    ]
