"""The default predictor: the ranker's merits put on the scale of the scores, with intervals.

    score = the target's level + slope · the target's spread · (merit − the mean merit of its sources)

Higher scores are better here. All that is calibrated uses predictions for training targets held out in turn.
"""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from glotlab.arrays import Floats, Numbers
from glotlab.transfer.evidence.registry import Evidence
from glotlab.transfer.ranker.calibration import margin, telling_gap
from glotlab.transfer.ranker.design import Design
from glotlab.transfer.ranker.levels import FEWEST_TARGETS, Levels
from glotlab.transfer.ranker.ranker import DEFAULT, Method, Ranker, select, standardised
from glotlab.transfer.ranker.shallow_forest import shallow_forest

FEWEST_FOR_SPREAD = 5  # a target with fewer scores takes its spread from the others
LEAST_SLOPE = 1e-3  # where merits predict nothing, the scores still show their order


class _Level:
    """A new target's mean score, from Gaussian processes and a forest, mixed by their held-out errors.

    Kernels weigh all of a profile alike. Trees find a level that hangs on a few of its features.
    """

    def __init__(self, design: Design, levels: Floats, method: Method) -> None:
        self._processes = Levels(design.kernels, levels)
        self._forest, self._shares = np.zeros(len(design.evidence.codes)), np.array([1.0, 0.0])
        self.held_out = self._processes.held_out
        if method.level_forest and len(levels) >= FEWEST_TARGETS and np.ptp(levels) > 0:
            self._forest, out_of_bag = shallow_forest(design.evidence.traits, design.targets, levels)
            both = np.column_stack([self.held_out, out_of_bag])
            self._shares = select(-(((both - levels[:, None]) / levels.std()) ** 2), method.selection)
            self.held_out = both @ self._shares

    def predict(self, kernels: Floats, target: int) -> float:
        return float(self._shares @ [self._processes.predict(kernels), self._forest[target]])


class _Spread:
    """The standard deviation of a target's scores: its `own` if it has enough of them, or else that of its likes."""

    def __init__(self, design: Design, spreads: Floats, sizes: Numbers) -> None:
        self._known = known = sizes >= min(FEWEST_FOR_SPREAD, sizes.max())
        self._processes = Levels(design.kernels[:, known][:, :, known], spreads[known])
        self._least = 0.1 * spreads[known].mean()
        guessed = np.array([self._processes.predict(design.kernels[:, row, known]) for row in range(len(sizes))])
        self.own = np.maximum(np.where(known, spreads, guessed), self._least)
        guessed[known] = np.nan_to_num(self._processes.held_out, nan=spreads[known].mean())
        self.held_out = np.maximum(guessed, self._least)

    def predict(self, kernels: Floats) -> float:
        return float(max(self._processes.predict(kernels[:, self._known]), self._least))


class Predictor:
    """`pairs` has the columns source, target and score, and the named pair features."""

    def __init__(
        self, evidence: Evidence, pairs: pd.DataFrame, pair_features: Sequence[str] = (), method: Method = DEFAULT
    ) -> None:
        self.ranker = ranker = Ranker(evidence, pairs, pair_features, method)
        self._pairs, scores, by_target = pairs, pairs["score"].to_numpy(float), ranker.by_target
        sizes = np.array([len(rows) for rows in by_target])
        levels, spreads = (np.array([of(scores[rows]) for rows in by_target]) for of in (np.mean, np.std))
        self._level, self._spread = _Level(ranker.design, levels, method), _Spread(ranker.design, spreads, sizes)
        self._own, new = (levels, self._spread.own), (self._level.held_out, self._spread.held_out)

        order, target = np.concatenate(by_target), np.repeat(np.arange(len(sizes)), sizes)
        standings = np.concatenate([standardised(scores[rows]) for rows in by_target])
        merits = [
            np.concatenate([held_out[rows] - held_out[rows].mean() for rows in by_target])
            for held_out in (ranker.held_out, ranker.held_out_shared)
        ]
        variance = merits[0] @ merits[0]
        self._slope = max(merits[0] @ standings / variance, LEAST_SLOPE) if variance > 1e-12 else 1.0

        def errors(level: Floats, spread: Floats, merit: Floats) -> Floats:
            return np.asarray(np.abs(scores[order] - level[target] - self._slope * spread[target] * merit))

        # A known target's level includes the very score that is tested; n / (n − 1) takes it out again.
        unseen = (sizes / np.where(sizes > 1, sizes - 1, np.nan))[target]
        # Each of these has a value for a source seen in training, and one for a new source.
        self._new_margins = np.array([margin(errors(*new, merit), target) for merit in merits])
        self._own_margins = np.array([margin(errors(*self._own, merit) * unseen, target) for merit in merits])
        self._gaps = np.array([telling_gap(merit, scores[order], target) for merit in merits])

    def predict(self, pairs: pd.DataFrame) -> pd.DataFrame:
        """For pairs that share one target: `predicted`, its interval's half-width `margin`, and `gap`.

        A source whose prediction is within `gap` of a better one cannot be told from it. A new target's level is
        that of the training sources among `pairs`, so give them all, and choose among the results.
        """
        design, merits = self.ranker.design, self.ranker.merits(pairs)
        target = design.evidence.target_of(pairs)
        if target in design.targets:
            place = int(np.searchsorted(design.targets, target))
            level, spread = (values[place] for values in self._own)
            centre, margins = self.ranker.merits(self._pairs.iloc[self.ranker.by_target[place]]), self._own_margins
        else:
            kernels = design.kernels_of(pairs)
            level, spread = self._level.predict(kernels, target), self._spread.predict(kernels)
            centre, margins = merits[design.reference(pairs)], self._new_margins
        scale, kind = self._slope * spread, design.is_new_source(pairs).astype(int)
        predicted = level + scale * (merits - centre.mean())
        gaps = scale * self._gaps[kind] if scale else math.inf
        return pd.DataFrame({"predicted": predicted, "margin": margins[kind], "gap": gaps}, pairs.index)
