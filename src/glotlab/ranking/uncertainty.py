"""The errors of the model on held-out targets, and what follows from them: updates, intervals, shortlists and groups.

`ErrorModel` describes how a target's true scores differ from their prior predictions:

    score(s) = prior(s) + shift + stretch · (prior(s) − the priors' mean) + traits(s) · weights + noise(s)

Each target has its own shift and stretch, whose covariance is estimated on held-out targets. So when the best few
sources beat their predictions, the poor ones rise only as far as they did for those targets. Measured scores update the
others by Gaussian conditioning, which stays valid when pilots were chosen for their high predictions. Two guards keep a
few surprising scores from reversing the order: the noise grows to fit them, and the stretch has a lower bound.

A published score also differs from the user's because their studies differ. `Prior.in_another_study` adds that error.

`Calibration` then sets the intervals' width and the shortlist's length by conformal prediction.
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

COVERAGE = 0.9  # of intervals, shortlists and groups
FEW_TARGETS = 10  # with fewer held-out targets than this, the calibration is rough
NEAR_BEST = 0.25  # a near-best source trails the best by at most this share of the best one's lead over the median
MAX_SIMULATIONS = 250  # the calibration uses at most this many held-out targets, evenly spaced
DRAWS = 400  # samples of a target's scores in each simulation

SHARED = 0.5  # the share of the residual variance that similar sources have in common
USUAL_SHIFT = 3  # standard deviations. A larger shift is put down to another setup, and does not inform the stretch
MIN_STRETCH = -0.7  # measured scores may shrink the predicted differences by this share, but never reverse them
NOISE_DEGREES_OF_FREEDOM = 4  # a target's noise follows Student's t distribution
NOISE_MULTIPLES = 2 ** np.arange(0, 12, 0.125)  # the grid for a target's noise variance, in multiples of the usual one
PRIOR_TARGETS = 5  # a source's noise variance is shrunk towards the average, with the weight of this many targets

# The standard deviations of the difference between two studies' scores. benchmarks/across_studies.py measures both.
STUDY_SHIFT = 0.13  # of a target's level, as a share of the best possible score, for a level halfway to that
STUDY_NOISE = 0.6  # of one source's score around that, in units of the target's spread


class Prior(NamedTuple):
    """Predictions before any of the target's scores is seen. Each field has a row for each pair."""

    score: Floats
    level: Floats  # the predicted mean of the target's scores
    spread: Floats  # their predicted standard deviation
    source: Numbers  # the source's index among the languages
    traits: Floats  # [pairs, traits]: similar sources have correlated errors. A row's length is about 1
    extra_variance: Floats  # for a source that the model has not seen, in units of the squared spread
    study_shift: Floats  # the standard deviation of a further shift, which all of a target's scores share

    def take(self, rows: Numbers) -> "Prior":
        return Prior._make(field[rows] for field in self)

    def in_another_study(self, ceiling: float) -> "Prior":
        """Add the errors that held-out targets of the same studies cannot show.

        A task with several studies needs them too, since those mostly share their data sets. Like a binomial share, a
        level varies less near 0 and near the ceiling.
        """
        share = np.clip(self.level / ceiling, 0.05, 0.95)
        shift = STUDY_SHIFT * ceiling * np.sqrt(4 * share * (1 - share))
        return self._replace(extra_variance=self.extra_variance + STUDY_NOISE**2, study_shift=shift)


@dataclass(frozen=True)
class ScoreDistribution:
    """A normal distribution over one target's scores, whose covariance is factors · factorsᵀ + diag(variance)."""

    mean: Floats
    factors: Floats
    variance: Floats

    @property
    def deviation(self) -> Floats:
        """The standard deviation of each score."""
        return np.asarray(np.sqrt((self.factors**2).sum(axis=1) + self.variance))

    def given(self, rows: Numbers, scores: Floats, noise: Floats | float = 0.0) -> "ScoreDistribution":
        """The posterior after these rows were measured, with errors of variance `noise`."""
        seen, total = self.factors[rows], self.variance[rows] + noise
        root = np.linalg.inv(np.linalg.cholesky(np.eye(seen.shape[1]) + seen.T @ (seen / total[:, None]))).T
        factors, variance = self.factors @ root, self.variance.copy()
        mean = self.mean + factors @ (factors[rows].T @ ((scores - self.mean[rows]) / total))
        unexplained = noise / total  # the share of a measured row's own variance that remains
        mean[rows] = scores + unexplained * (mean[rows] - scores)
        factors[rows] *= unexplained[:, None]
        variance[rows] *= unexplained
        return ScoreDistribution(mean, factors, variance)

    def noise_multiple(self, rows: Numbers, scores: Floats, noise: Floats | float = 0.0) -> float:
        """The most probable multiple of the noise variance, given these scores. It is 1 unless they are outliers."""
        root = np.sqrt(self.variance[rows] + noise)
        axes, lengths, _ = np.linalg.svd(self.factors[rows] / root[:, None], full_matrices=False)
        errors = (scores - self.mean[rows]) / root
        along, totals = (axes.T @ errors) ** 2, lengths**2 + NOISE_MULTIPLES[:, None]
        # The prior on the multiple counts as further errors of the usual size, which no factor explains.
        count, squares = (
            len(rows) - len(along) + NOISE_DEGREES_OF_FREEDOM,
            errors @ errors - along.sum() + NOISE_DEGREES_OF_FREEDOM,
        )
        misfit = (np.log(totals) + along / totals).sum(axis=1)
        return float(NOISE_MULTIPLES[np.argmin(misfit + count * np.log(NOISE_MULTIPLES) + squares / NOISE_MULTIPLES)])

    def draws(self, count: int, random: np.random.Generator) -> Floats:
        """[count, sources]: samples of the scores."""
        shared = random.standard_normal((count, self.factors.shape[1])) @ self.factors.T
        return np.asarray(self.mean + shared + random.standard_normal(shared.shape) * np.sqrt(self.variance))


class ErrorModel:
    """The errors' covariance, fitted by moments to held-out predictions. `case` numbers the rows' targets from 0."""

    def __init__(self, prior: Prior, scores: Floats, case: Numbers, languages: int) -> None:
        errors, advantage = scores - prior.score, prior.score - prior.level
        steps = centred(advantage, case)
        # The ridge keeps a target whose predictions are nearly equal from getting an extreme stretch.
        stretch = group_means(steps * errors, case) / group_means(steps**2 + 0.05 * prior.spread**2, case)
        shift = group_means(errors - stretch[case] * advantage, case)
        # One pseudo-target is added, so that neither variance is near zero in a small table.
        unit = prior.spread.mean()
        both = np.vstack([np.column_stack([shift / unit, stretch]), np.diag([1.0, 0.5])])
        self._shift_and_stretch = np.linalg.cholesky(both.T @ both / (len(shift) + 1)) * [[unit], [1]]

        self._unit = unit
        squares = ((errors - shift[case] - stretch[case] * advantage) / self._scale(prior)) ** 2
        self._variance = max(squares.mean(), 1e-4)
        sums, counts = (np.bincount(prior.source, weights, languages) for weights in (squares, None))
        self._by_source = (sums + PRIOR_TARGETS * self._variance) / (counts + PRIOR_TARGETS)

    def distribution(self, prior: Prior) -> ScoreDistribution:
        scale, own = self._scale(prior), self._by_source[prior.source]
        line = np.column_stack([np.ones(len(scale)), prior.score - prior.level]) @ self._shift_and_stretch
        shared = prior.traits * (scale * np.sqrt(SHARED * own))[:, None]
        variance = scale**2 * (1 - SHARED) * own + prior.spread**2 * prior.extra_variance
        return ScoreDistribution(prior.score, np.column_stack([line, shared, prior.study_shift]), variance)

    def distribution_given(
        self, prior: Prior, rows: Numbers, scores: Floats, noise: Floats | float = 0.0
    ) -> ScoreDistribution:
        """The posterior, with the two guards. Any shift beyond `USUAL_SHIFT` is added to all scores equally."""
        distribution = self.distribution(prior)
        if not len(rows):
            return distribution
        shift, usual = (scores - distribution.mean[rows]).mean(), USUAL_SHIFT * distribution.deviation[rows].mean()
        distribution = replace(distribution, mean=distribution.mean + shift - np.clip(shift, -usual, usual))
        variance = distribution.variance * distribution.noise_multiple(rows, scores, noise)

        # Append the stretch as a last row. If its posterior mean is below the bound, condition on it being the bound.
        stretch = np.pad(self._shift_and_stretch[1], (0, distribution.factors.shape[1] - 2))
        joint = ScoreDistribution(
            np.append(distribution.mean, 0), np.vstack([distribution.factors, stretch]), np.append(variance, 0)
        )
        after = joint.given(rows, scores, noise)
        covariance = after.factors @ after.factors[-1]
        mean = after.mean + max(MIN_STRETCH - after.mean[-1], 0) * covariance / covariance[-1]
        return ScoreDistribution(mean[:-1], after.factors[:-1], after.variance[:-1])

    def _scale(self, prior: Prior) -> Floats:
        """Errors grow with the target's spread, which is itself only a prediction, and so is shrunk to the mean."""
        return np.asarray(np.sqrt(prior.spread * self._unit))


class Shortlist(NamedTuple):
    """How many of the first sources to try, for a 90% chance that one of them is near the best."""

    length: int
    tolerance: float  # how far below the best score a near-best one may be
    targets: int  # how many held-out targets calibrate it


class Calibration:
    """Conformal calibration on held-out *cases*. A case is a target, or a target in one of several tables.

    `measured_ranks` says which of a new target's sources were measured, by their predicted ranks from 0 for the first
    to 1 for the last. Each case is simulated with its true scores revealed at the same ranks, so pilots that are top
    picks are calibrated as top picks. `targets` counts the held-out targets whose scores differ by source, since only
    those test the order.
    """

    def __init__(self, prior: Prior, scores: Floats, case: Numbers, languages: int, targets: int) -> None:
        self.errors, self.targets = ErrorModel(prior, scores, case, languages), targets
        self._prior, self._scores, self._case = prior, scores, case

    def interval_factor(self, measured_ranks: Floats) -> float:
        """The half-width of a 90% interval, in standard deviations of the distribution. NaN with too few cases."""
        if not len(measured_ranks):
            distribution = self.errors.distribution(self._prior)
            return conformal_quantile(
                np.abs(self._scores - distribution.mean) / distribution.deviation, self._case.max() + 1
            )
        errors = [
            np.abs(scores - distribution.mean)[hidden] / distribution.deviation[hidden]
            for distribution, scores, hidden in self.held_out_simulations(measured_ranks)
        ]
        return conformal_quantile(np.concatenate(errors), len(errors))

    def shortlist(self, distribution: ScoreDistribution, order: Numbers, measured_ranks: Floats) -> Shortlist | None:
        """How many of the rows in `order` to try for a 90% chance of a near-best one. None with too few cases.

        Samples from the distribution give that chance for each length. The list ends where the chance passes the
        threshold that was enough for 90% of the cases, as in adaptive conformal prediction sets.
        """
        random = stream("shortlist")
        too_short = []  # for each case, the predicted chance of the longest list that has no near-best source
        for simulated, scores, _ in self.held_out_simulations(measured_ranks):
            if not np.ptp(scores):  # any source is the best, so the case tests nothing
                continue
            own_order = np.argsort(-simulated.mean, kind="stable")
            needed = _first_near_best(scores[None], own_order)[0]
            too_short.append(np.mean(_first_near_best(simulated.draws(DRAWS, random), own_order) < needed))
        if math.isnan(threshold := conformal_quantile(np.array(too_short), len(too_short))):
            return None
        draws = distribution.draws(5 * DRAWS, random)
        length = np.quantile(_first_near_best(draws, order), threshold, method="higher") + 1
        return Shortlist(int(length), float(np.median(tolerances(draws))), self.targets)

    def held_out_simulations(self, measured_ranks: Floats) -> Iterator[tuple[ScoreDistribution, Floats, Flags]]:
        """For each case: the posterior given its scores at these ranks, its true scores, and which stayed hidden."""
        cases = rows_by_number(self._case)
        for number, rows in enumerate(cases[:: math.ceil(len(cases) / MAX_SIMULATIONS)]):
            prior, scores = self._prior.take(rows), self._scores[rows]
            hidden = np.ones(len(rows), bool)
            ranked = np.argsort(-prior.score, kind="stable")
            hidden[ranked[_nearest_ranks(measured_ranks, len(rows))]] = False
            if hidden.mean() < 0.2:  # nearly all sources are measured, so every fifth is hidden as a test
                hidden[ranked[number % min(5, len(rows)) :: 5]] = True
            yield self.errors.distribution_given(prior, np.flatnonzero(~hidden), scores[~hidden]), scores, hidden


def _nearest_ranks(measured_ranks: Floats, count: int) -> Numbers:
    """Convert ranks from 0 to 1 into indices among `count` sources, which are distinct if there are enough sources."""
    steps = np.arange(len(measured_ranks))
    distinct = np.maximum.accumulate(np.round(np.sort(measured_ranks) * (count - 1)).astype(int) - steps) + steps
    return np.asarray(np.minimum(distinct, count - 1))


def tolerances(scores: Floats) -> Floats:
    """For each row of [draws, sources], how far below the best a score may be and still count as near it."""
    ordered, count = np.sort(scores, axis=1), scores.shape[1]  # Sorting is several times as fast as `np.median`.
    return np.asarray(NEAR_BEST * (ordered[:, -1] - (ordered[:, (count - 1) // 2] + ordered[:, count // 2]) / 2))


def _first_near_best(scores: Floats, order: Numbers) -> Numbers:
    """For each row of [draws, sources], the position of the first near-best source among those in `order`."""
    listed = scores[:, order]
    least = listed.max(axis=1) - tolerances(scores)
    return np.asarray((listed >= least[:, None]).argmax(axis=1))


def conformal_quantile(errors: Floats, cases: int) -> float:
    """The 90% quantile of the errors, corrected for the number of cases. NaN if there is only one case.

    Conformal prediction raises the quantile by 1/n for n independent errors. The errors of one target are partly
    correlated, so we take n as the number of cases, and raise the quantile by 1/(2n).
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
    # One tie is added. Otherwise every lead would be significant in a small table whose first sources always win.
    leads, wins = np.append(leads, np.median(leads)), np.append(wins, 0.5)
    if leads @ (wins - 0.5) <= 0:
        return math.inf
    slope = 0.0
    for _ in range(25):  # Newton's method, which from zero rises steadily to the maximum of the likelihood
        chances = 1 / (1 + np.exp(-slope * leads))
        slope += leads @ (wins - chances) / (leads**2 @ (chances * (1 - chances)))
    return math.log(COVERAGE / (1 - COVERAGE)) / slope


def source_groups(rows: pd.DataFrame) -> list[int]:
    """Number the groups of sources that cannot be told apart. `rows` is sorted with the best source first.

    A source joins the earliest group whose first source is not significantly better, or else starts a new one. So a
    source with a wide interval can be in an earlier group than a source above it with a narrow one. `is_own` marks a
    score that was measured in the very setup that the advice is for.
    """
    firsts: list[Mapping[Hashable, Any]] = []
    groups = []
    for row in rows[["score", "margin", "gap", "is_own"]].to_dict("records"):
        group = next((place for place, first in enumerate(firsts) if not _is_better(first, row)), len(firsts))
        if group == len(firsts):
            firsts.append(row)
        groups.append(group + 1)
    return groups


def _is_better(first: Mapping[Hashable, Any], row: Mapping[Hashable, Any]) -> bool:
    if first["is_own"] or row["is_own"]:
        gap = math.hypot(first["margin"], row["margin"])
    else:  # both share the error in the target's level, so it cancels
        gap = max(first["gap"], row["gap"])
    return bool(first["score"] - row["score"] > gap)


def calibration_notes(pairs: pd.DataFrame) -> list[str]:
    """Warn of a target in two scripts. One is held out while the other is trained on, which understates the errors."""
    languages = without_script(pairs["target"].drop_duplicates())
    if not (twice := ", ".join(languages[languages.duplicated()].unique())):
        return []
    return [
        f"Some targets come in several scripts ({twice}). Intervals and groups are calibrated with one script held "
        "out at a time, so they may be too narrow for a new language."
    ]
