"""How a target's scores stray from their predictions, and so what a few measured scores say about the others.

    score(s) = expected(s) + shift + stretch · (expected(s) − their mean) + traits(s) · weights + noise(s)

The shift and the stretch are the target's own, and vary together as they did on held-out targets. So when the best
few sources beat their predictions, the poor ones rise only as far as they did for those targets. Conditioning is
Gaussian, and is not misled by pilots that were chosen for their high predictions. Two guards keep a few surprising
scores from reversing the order: the noise grows to fit them, and the stretch has a floor.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from glotlab.arrays import Floats, Numbers
from glotlab.transfer.ranker.grouping import centred, group_means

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
