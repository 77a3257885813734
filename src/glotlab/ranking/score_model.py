"""The default predictor: the ranker's relative scores put on the table's scale, with intervals.

    score = the target's level + the target's spread · link(relative score)

A target's own scores, if it has any, then update these predictions. Higher scores are better here. All that is
calibrated uses predictions for training targets held out in turn.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from glotlab.arrays import Floats, Numbers
from glotlab.ranking.grouping import centred, group_deviations, group_means, group_numbers
from glotlab.ranking.relative_model import DEFAULT, Method, Ranker, is_measured
from glotlab.ranking.training_data import combined_from_others
from glotlab.ranking.uncertainty import FEW_TARGETS, Belief, Calibration, Expected, Shortlist, significant_lead
from glotlab.scores.score_table import ENDS
from glotlab.transfer.evidence import Evidence

LEAST_SLOPE = 1e-3  # where the ranker predicts nothing, the scores still show its order
CURVATURES = (-0.4, -0.2, 1e-6, 0.2, 0.4, 0.6)  # of the link. Above 0 the best scores lie close, as under a ceiling


@dataclass(frozen=True)
class Forecast:
    """All that is believed about one target's scores, with a row for each pair that was asked about."""

    expected: Floats  # before any of the target's own scores was seen
    belief: Belief
    calibration: Calibration
    places: Floats  # of the measured sources, as `Calibration` describes them
    gap: Floats  # a source whose prediction is within this of a better one is not significantly worse

    @property
    def margin(self) -> Floats:
        """The half-width of each 90% interval."""
        return self.calibration.interval_factor(self.places) * self.belief.deviation

    def shortlist(self, order: Numbers) -> Shortlist | None:
        """With few targets to calibrate it and no pilots, it includes all that are not significantly worse."""
        found = self.calibration.shortlist(self.belief, order, self.places)
        if not found or found.targets >= FEW_TARGETS or len(self.places):
            return found
        scores = self.belief.mean[order]
        last_rival = np.flatnonzero(scores[0] - scores <= self.gap[order]).max()
        return found._replace(length=max(found.length, int(last_rival) + 1))


class Predictor:
    """`pairs` has the columns source, target and score, and the named pair features.

    If `pairs` combines several tables, `tables` has their own scores, with an origin. A user's run is like one more
    table, and not like their smoother mean, so errors are then calibrated on those.
    """

    def __init__(
        self,
        evidence: Evidence,
        pairs: pd.DataFrame,
        pair_features: Sequence[str] = (),
        method: Method = DEFAULT,
        tables: pd.DataFrame | None = None,
    ) -> None:
        self._measured = pairs[is_measured(pairs, pair_features)]
        # A target with few scores has probably tried only its likeliest sources, which would mislead about its level.
        sizes = pairs["target"].value_counts()
        pairs = pairs[pairs["target"].isin(sizes.index[sizes >= sizes.median() / 2])].reset_index(drop=True)
        self.ranker = ranker = Ranker(evidence, pairs, pair_features, method)

        # A target's level and spread are the mean and the standard deviation of its scores.
        scores, target = pairs["score"].to_numpy(float), ranker.target
        levels, spreads = group_means(scores, target), group_deviations(scores, target)
        spectra = Spectra.of(ranker.design.kernels)
        self._levels, self._spreads = Levels(spectra, levels), Levels(spectra, spreads)
        # A spread must be positive, even if each target has one score, or all scores are equal.
        self._least_spread = 0.1 * (spreads.mean() or levels.std() or 1e-9 * (abs(levels[0]) or 1))

        # Estimates calibrate only where nothing else can, as in a fold of ATLAS that holds no measured pair.
        is_measurement = is_measured(pairs, pair_features)
        measured = np.flatnonzero(is_measurement | ~is_measurement.any())
        # Held-out predictions come in two kinds: for a source that the model knows, and for a new one.
        standardised = centred(scores, target) / np.maximum(spreads, self._least_spread)[target]
        self._link = _Link.fit(ranker.held_out, standardised, target, measured)
        known, new = (self._link(relative, target) for relative in (ranker.held_out, ranker.held_out_new_source))
        self._new_source_doubt = float(np.mean((known - new) ** 2))
        case = np.unique(target[measured], return_inverse=True)[1]
        self._leads = np.array([significant_lead(own[measured], scores[measured], case) for own in (known, new)])

        # With one target nothing can be held out, and its own level and spread stand in.
        level = np.nan_to_num(self._levels.held_out, nan=levels[0])[target]
        spread = np.maximum(np.nan_to_num(self._spreads.held_out, nan=spreads[0]), self._least_spread)[target]
        self._held_out = self._expected(pairs, ranker.measures, level, spread, known)
        self._pairs, self._tables = pairs[ENDS].assign(row=pairs.index), tables
        cases = self._pairs.assign(score=scores, origin="").iloc[measured] if tables is None else self._in_tables()
        self._calibration = self._calibrate(self._held_out.take(cases["row"].to_numpy()), cases)

    def predict(self, pairs: pd.DataFrame) -> pd.DataFrame:
        """For pairs that share one target: `predicted`, its 90% interval's half-width `margin`, and `gap`.

        A source whose prediction is within `gap` of a better one is not significantly worse. A target's level is that
        of the training sources among `pairs`, so give them all, and choose among the results.
        """
        missing = self._own_scores(pairs)
        missing = missing[~missing["source"].isin(pairs["source"])]
        forecast = self.forecast(pd.concat([pairs, missing]) if len(missing) else pairs)
        columns = {"predicted": forecast.belief.mean, "margin": forecast.margin, "gap": forecast.gap}
        return pd.DataFrame({name: values[: len(pairs)] for name, values in columns.items()}, pairs.index)

    def forecast(self, pairs: pd.DataFrame) -> Forecast:
        """For pairs that share one target, given the table's measured scores among them, which come out exactly."""
        expected = self.expected(pairs)
        scores = pairs[ENDS].merge(self._own_scores(pairs), how="left", on=ENDS)["score"].to_numpy(float)
        return self._forecast(pairs, expected, self._calibration, scores, np.zeros(len(pairs)))

    def forecast_pilots(self, pairs: pd.DataFrame, scores: Floats, noise: Floats, same_setup: bool) -> Forecast:
        """As `forecast`, given the user's own `scores`, which are NaN where not measured, and their error variances.

        If they are not from the `same_setup` as the table, the table's scores for this target are only what is
        expected of them, and the user's may all be higher or lower.
        """
        expected, own = self.expected(pairs), self.forecast(pairs)
        in_table = own.belief.deviation == 0
        if same_setup or not in_table.any():
            scores = np.where(np.isnan(scores) & in_table, own.belief.mean, scores)
            return self._forecast(pairs, expected, self._calibration, scores, noise)
        level = np.full(len(pairs), own.belief.mean[in_table].mean())
        calibration = self._calibration_between_tables or self._calibration
        doubt = (own.belief.deviation / expected.spread) ** 2
        expected = expected._replace(score=own.belief.mean, level=level, doubt=doubt)
        return self._forecast(pairs, expected, calibration, scores, noise)

    def expected(self, pairs: pd.DataFrame) -> Expected:
        """The predictions that the other targets lead to."""
        design, relative = self.ranker.design, self.ranker.predict(pairs)
        if (target := design.evidence.target_of(pairs)) in design.targets:
            first = self.ranker.by_target[int(np.searchsorted(design.targets, target))][0]
            level, spread = self._held_out.level[first], self._held_out.spread[first]
            own = self._own_scores(pairs)[ENDS].merge(self._pairs)
            rows = pairs[ENDS].merge(own, how="left")["row"].to_numpy(float)
            relative[~np.isnan(rows)] = self.ranker.held_out[rows[~np.isnan(rows)].astype(int)]
        else:
            kernels = design.kernels_of(pairs)
            level, spread = self._levels.predict(kernels), max(self._spreads.predict(kernels), self._least_spread)
        standardised = self._link.against(relative, relative[design.averaged_over(pairs)])
        ones = np.ones(len(pairs))
        return self._expected(pairs, design.measures(pairs), level * ones, spread * ones, standardised)

    def _expected(
        self, pairs: pd.DataFrame, measures: Floats, level: Floats, spread: Floats, standardised: Floats
    ) -> Expected:
        design = self.ranker.design
        source = design.evidence.ends(pairs)[0]
        traits = np.hstack([design.source_coordinates[source], measures / math.sqrt(measures.shape[1])]) / math.sqrt(2)
        doubt = np.where(np.isin(source, design.sources), 0.0, self._new_source_doubt)
        return Expected(level + spread * standardised, level, spread, source, traits, doubt)

    def _forecast(
        self, pairs: pd.DataFrame, expected: Expected, calibration: Calibration, scores: Floats, noise: Floats
    ) -> Forecast:
        design, rows = self.ranker.design, np.flatnonzero(~np.isnan(scores))
        belief = calibration.errors.belief_given(expected, rows, scores[rows], noise[rows])
        reference = expected.score[design.averaged_over(pairs)]
        places = (reference > expected.score[rows, None]).sum(axis=1) / max(len(reference) - 1, 1)
        gap = expected.spread * self._leads[design.is_new_source(pairs).astype(int)]
        return Forecast(expected.score, belief, calibration, np.minimum(places, 1), gap)

    def _own_scores(self, pairs: pd.DataFrame) -> pd.DataFrame:
        return self._measured[self._measured["target"].eq(pairs["target"].iloc[0])]

    def _in_tables(self) -> pd.DataFrame:
        """The tables' own scores for the training pairs, each with its pair's `row`."""
        assert self._tables is not None
        return self._tables[[*ENDS, "score", "origin"]].merge(self._pairs)

    @cached_property
    def _calibration_between_tables(self) -> Calibration | None:
        """How one table's scores stray from those that the others have for the same pairs, if they share any."""
        if self._tables is None:
            return None
        cases = self._in_tables()
        cases = cases.assign(others=combined_from_others(cases)).dropna()
        if cases["target"].nunique() < 2:
            return None
        level = cases.groupby(["origin", "target"])["others"].transform("mean").to_numpy()
        expected = self._held_out.take(cases["row"].to_numpy())
        return self._calibrate(expected._replace(score=cases["others"].to_numpy(), level=level), cases)

    def _calibrate(self, expected: Expected, cases: pd.DataFrame) -> Calibration:
        case = group_numbers(cases, ["origin", "target"])
        differ = cases["score"].groupby(case).transform("nunique") > 1
        languages, targets = len(self.ranker.design.evidence.codes), cases["target"][differ].nunique()
        return Calibration(expected, cases["score"].to_numpy(float), case, languages, targets)


@dataclass(frozen=True)
class _Link:
    """A rising curve from relative scores to standardised ones: slope · (1 − exp(−curvature · x)) / curvature.

    Both its input and its output are centred in each target.
    """

    curvature: float
    slope: float = 1.0

    @classmethod
    def fit(cls, relative: Floats, standardised: Floats, target: Numbers, rows: Numbers) -> "_Link":
        """By least squares on these rows."""
        errors = {}
        for curvature in CURVATURES:
            curve = cls(curvature)(relative, target)[rows]
            slope = max(float(curve @ standardised[rows] / (curve @ curve + 1e-12)), LEAST_SLOPE)
            errors[cls(curvature, slope)] = ((standardised[rows] - slope * curve) ** 2).sum()
        return min(errors, key=errors.__getitem__)

    def __call__(self, relative: Floats, target: Numbers) -> Floats:
        return centred(self._curve(centred(relative, target)), target)

    def against(self, relative: Floats, reference: Floats) -> Floats:
        """For one target, centred on some of its relative scores."""
        return np.asarray(self._curve(relative - reference.mean()) - self._curve(reference - reference.mean()).mean())

    def _curve(self, relative: Floats) -> Floats:
        return np.asarray(-self.slope * np.expm1(-self.curvature * relative) / self.curvature)


SIGNAL_TO_NOISE = np.array([0.1, 0.5, 2.0, 8.0, 32.0])
FEWEST_TARGETS = 4  # with fewer there is nothing to weigh kernels by, and the prediction is the mean


class Spectra(NamedTuple):
    """The eigendecomposition of each kernel between targets, and last that of their mean."""

    values: Floats  # [kinds + 1, targets]
    vectors: Floats  # [kinds + 1, targets, targets]

    @classmethod
    def of(cls, kernels: Floats) -> "Spectra":
        values, vectors = np.linalg.eigh(np.concatenate([kernels, kernels.mean(axis=0, keepdims=True)]))
        return cls(np.maximum(values, 0), vectors)


class Levels:
    """Gaussian processes around an unknown mean, for each kernel and ratio, averaged by marginal likelihood.

    The mean of the kernels is as likely beforehand as all the others together. `held_out` has each target's
    prediction from the other targets.
    """

    def __init__(self, spectra: Spectra, values: Floats) -> None:
        count, kinds = len(values), len(spectra.values) - 1
        self.mean, self.duals = float(values.mean()), np.zeros((kinds, count))
        self.held_out = (values.sum() - values) / (count - 1) if count > 1 else np.full(1, np.nan)
        if count < FEWEST_TARGETS or np.ptp(values) == 0:
            return
        scale = values.std()
        values = (values - self.mean) / scale
        # A model is a kernel and a ratio. Its covariance is ratio · kernel + I, which has the kernel's eigenvectors.
        mixes = np.kron(np.vstack([np.eye(kinds), np.full(kinds, 1 / kinds)]), SIGNAL_TO_NOISE[:, None])
        log_prior = np.repeat(np.log([*[1] * kinds, kinds]), len(SIGNAL_TO_NOISE))
        inverted = 1 / (SIGNAL_TO_NOISE[:, None] * spectra.values[:, None] + 1)  # [kernels, ratios, targets]
        transposed = spectra.vectors.transpose(0, 2, 1)

        def inverse_times(vector: Floats) -> Floats:
            return np.asarray((inverted * (transposed @ vector)[:, None]) @ transposed).reshape(-1, count)

        # Integrating the unknown mean out takes a term of rank one from each inverse.
        sums = inverse_times(np.ones(count))
        totals = sums.sum(axis=1)
        means = sums @ values / totals
        duals = inverse_times(values) - sums * means[:, None]
        diagonals = (inverted @ transposed**2).reshape(-1, count) - sums**2 / totals[:, None]
        misfits, log_determinants = duals @ values, np.log(totals) - np.log(inverted).sum(axis=2).ravel()
        shares = _softmax(log_prior - 0.5 * ((count - 1) * np.log(misfits) + log_determinants))
        self.duals = scale * (mixes.T * shares) @ duals

        # Without a target, the likelihoods change too. Both have closed forms, so it plays no part in its own error.
        misfits = np.maximum(misfits[:, None] - duals**2 / diagonals, 1e-12)
        without = _softmax(
            log_prior[:, None] - 0.5 * ((count - 2) * np.log(misfits) + log_determinants[:, None] + np.log(diagonals))
        )
        self.held_out = self.mean + scale * (values - (without * duals / diagonals).sum(axis=0))
        self.mean += scale * float(shares @ means)

    def predict(self, kernels: Floats) -> float:
        """`kernels` is [kinds, targets], between the new target and the known ones."""
        return self.mean + float((self.duals * kernels).sum())


def _softmax(logs: Floats) -> Floats:
    shares = np.exp(logs - logs.max(axis=0))
    return np.asarray(shares / shares.sum(axis=0))
