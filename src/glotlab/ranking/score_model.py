"""The model behind `glotlab rank`, which predicts a pair's score with an interval.

    score = the target's level + the target's spread · link(relative score)

`RelativeScoreModel` predicts the relative score. A target's level and spread are the mean and the standard deviation of
its scores, and a `TargetRegression` predicts each. Together they give the `Prior`, which any measured scores of the
target then update to a `Forecast`. Intervals are calibrated on the training targets, each held out in turn. Higher
scores are better throughout.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from glotlab.arrays import Floats, Numbers
from glotlab.ranking.grouping import centred, group_deviations, group_means, group_numbers
from glotlab.ranking.relative_model import (
    DEFAULT_SETTINGS,
    RankerSettings,
    RelativeScoreModel,
    is_measured,
)
from glotlab.ranking.training_scores import Studies, combine_other_tables
from glotlab.ranking.uncertainty import (
    FEW_TARGETS,
    Calibration,
    Prior,
    ScoreDistribution,
    Shortlist,
    significant_lead,
)
from glotlab.scores.score_table import ENDS
from glotlab.transfer.evidence import Evidence

MIN_SLOPE = 1e-3  # keeps the order of the relative scores, even where they do not predict the true scores
CURVATURES = (-0.4, -0.2, 1e-6, 0.2, 0.4, 0.6)  # of the link. Above 0 it compresses the best scores, as a ceiling does
SIGNAL_TO_NOISE = np.array([0.1, 0.5, 2.0, 8.0, 32.0])  # the ratios that `TargetRegression` averages over
MIN_TARGETS = 4  # with fewer targets, `TargetRegression` cannot weigh its kernels, and predicts the mean
MANY_TARGETS = 300  # with more, it uses only the mean of the kernels, since the time for each is cubic


@dataclass(frozen=True)
class Forecast:
    """The predicted scores of one target. The arrays have a row for each pair, apart from `measured_ranks`."""

    prior: Prior  # the prediction before any of the target's own scores was seen
    distribution: ScoreDistribution
    calibration: Calibration
    measured_ranks: Floats  # for each measured source, its predicted rank, from 0 for the first to 1 for the last
    gap: Floats  # a source whose prediction is within this of a better one is not significantly worse

    @property
    def margin(self) -> Floats:
        """The half-width of each 90% interval."""
        return self.calibration.interval_factor(self.measured_ranks) * self.distribution.deviation

    def shortlist(self, order: Numbers) -> Shortlist | None:
        """How many sources to try, in this order of the rows.

        With few training targets and no measured score, the calibration is rough. The list is then extended to all the
        sources that are not significantly worse than the first.
        """
        found = self.calibration.shortlist(self.distribution, order, self.measured_ranks)
        if not found or found.targets >= FEW_TARGETS or len(self.measured_ranks):
            return found
        scores = self.distribution.mean[order]
        last_rival = np.flatnonzero(scores[0] - scores <= self.gap[order]).max()
        return found._replace(length=max(found.length, int(last_rival) + 1))


class ScoreModel:
    """The model, fitted to `pairs`, which has the columns source, target and score, and the named pair features.

    If `pairs` combines a task's published tables, `studies` has each table's own scores. Errors are then calibrated on
    those, because a user's run is as noisy as one table, and noisier than the mean of several.
    """

    def __init__(
        self,
        evidence: Evidence,
        pairs: pd.DataFrame,
        pair_features: Sequence[str] = (),
        settings: RankerSettings = DEFAULT_SETTINGS,
        studies: Studies | None = None,
    ) -> None:
        self._measured, self._studies = pairs[is_measured(pairs, pair_features)], studies
        if studies is None:
            # Leave out targets with few scores. Probably only their best sources were tried, which biases their level.
            sizes = pairs["target"].value_counts()
            pairs = pairs[pairs["target"].isin(sizes.index[sizes >= sizes.median() / 2])]
        pairs = pairs.reset_index(drop=True)
        self.relative_model = relative_model = RelativeScoreModel(evidence, pairs, pair_features, settings)

        scores, target = pairs["score"].to_numpy(float), relative_model.target
        levels, spreads = group_means(scores, target), group_deviations(scores, target)
        spectra = KernelSpectra.of(relative_model.design.kernels)
        self._levels, self._spreads = TargetRegression(spectra, levels), TargetRegression(spectra, spreads)
        # A spread must be positive, even if each target has one score, or all scores are equal.
        self._min_spread = 0.1 * (spreads.mean() or levels.std() or 1e-9 * (abs(levels[0]) or 1))

        # Calibrate on measured scores. Use estimates only if there are none, as in some folds of ATLAS.
        is_measurement = is_measured(pairs, pair_features)
        measured = np.flatnonzero(is_measurement | ~is_measurement.any())
        # Held-out predictions come in two kinds: for a source that the model knows, and for a new one.
        standardised = centred(scores, target) / np.maximum(spreads, self._min_spread)[target]
        self._link = _Link.fit(relative_model.held_out, standardised, target, measured)
        known = self._link(relative_model.held_out, target)
        new = self._link(relative_model.held_out_new_source, target)
        self._new_source_variance = float(np.mean((known - new) ** 2))
        case = np.unique(target[measured], return_inverse=True)[1]
        self._leads = np.array([significant_lead(own[measured], scores[measured], case) for own in (known, new)])

        # With one target nothing can be held out, so its own level and spread are used.
        level = np.nan_to_num(self._levels.held_out, nan=levels[0])[target]
        spread = np.maximum(np.nan_to_num(self._spreads.held_out, nan=spreads[0]), self._min_spread)[target]
        self._held_out = self._make_prior(pairs, relative_model.inputs, level, spread, known)
        self._pairs = pairs[ENDS].assign(row=pairs.index)
        if studies is None:
            cases = self._pairs.assign(score=scores, origin="").iloc[measured]
        else:
            cases = self._scores_by_table()
        self._calibration = self._calibrate(self._held_out.take(cases["row"].to_numpy()), cases)

    def predict(self, pairs: pd.DataFrame) -> pd.DataFrame:
        """For pairs that share one target: `predicted`, its 90% interval's half-width `margin`, and `gap`.

        A source whose prediction is within `gap` of a better one is not significantly worse. A target's level is
        defined over the training sources in `pairs`, so pass all of those, and select from the result.
        """
        missing = self._own_scores(pairs)
        missing = missing[~missing["source"].isin(pairs["source"])]
        forecast = self.forecast(pd.concat([pairs, missing]) if len(missing) else pairs)
        columns = {"predicted": forecast.distribution.mean, "margin": forecast.margin, "gap": forecast.gap}
        return pd.DataFrame({name: values[: len(pairs)] for name, values in columns.items()}, pairs.index)

    def forecast(self, pairs: pd.DataFrame) -> Forecast:
        """Predict pairs that share one target, given its measured scores in the table.

        Those are returned exactly, unless a published one has some `noise`, which is its error variance.
        """
        prior, own = self.prior(pairs), pairs[ENDS].merge(self._own_scores(pairs), how="left", on=ENDS)
        scores = own["score"].to_numpy(float)
        if self._studies is None or np.isnan(scores).all():
            return self._forecast(pairs, prior, self._calibration, scores, np.zeros(len(pairs)))
        found = self._forecast(pairs, prior, self._calibration, scores, own["noise"].to_numpy(float))
        # The scores of distant sources say less about a new one, the more closely related it is than they are.
        design, mean = self.relative_model.design, found.distribution.mean
        kinship = np.nan_to_num(design.evidence.similarities["lineage"][design.evidence.ends(pairs)])
        excess = np.maximum(kinship - kinship[~np.isnan(scores)].max(), 0) * design.is_new_source(pairs)
        return replace(found, distribution=replace(found.distribution, mean=mean + excess * (prior.score - mean)))

    def forecast_pilots(
        self, pairs: pd.DataFrame, from_table: Forecast, scores: Floats, noise: Floats, same_setup: bool
    ) -> Forecast:
        """Update the pairs' `forecast` by the user's own `scores`, NaN where not measured, and their error variances.

        If they are not from the `same_setup` as the table, the table's scores for this target serve only as the
        prior, since the user's scores may all be higher or lower.
        """
        prior, own, calibration = from_table.prior, from_table.distribution, self._calibration
        in_table = pairs["source"].isin(self._own_scores(pairs)["source"]).to_numpy()
        if same_setup:
            scores = np.where(np.isnan(scores) & in_table, own.mean, scores)
        elif in_table.any():
            level = np.full(len(pairs), own.mean[in_table].mean())
            calibration = self._calibration_between_tables or calibration
            prior = prior._replace(score=own.mean, level=level, extra_variance=(own.deviation / prior.spread) ** 2)
        if self._studies:
            prior = prior.in_another_study(self._studies.ceiling)
        return self._forecast(pairs, prior, calibration, scores, noise)

    def prior(self, pairs: pd.DataFrame) -> Prior:
        """Predict pairs that share one target from the other targets' scores alone."""
        design, relative = self.relative_model.design, self.relative_model.predict(pairs)
        if (target := design.evidence.target_of(pairs)) in design.targets:
            # A training target gets its held-out predictions, so that its own scores are not counted twice.
            first = self.relative_model.by_target[int(np.searchsorted(design.targets, target))][0]
            level, spread = self._held_out.level[first], self._held_out.spread[first]
            own = self._own_scores(pairs)[ENDS].merge(self._pairs)
            rows = pairs[ENDS].merge(own, how="left")["row"].to_numpy(float)
            if (is_own := ~np.isnan(rows)).any():  # Held-out predictions say how these differ, but not their mean.
                held_out = self.relative_model.held_out[rows[is_own].astype(int)]
                relative[is_own] = held_out - held_out.mean() + relative[is_own].mean()
        else:
            kernels = design.target_kernels(pairs)
            level, spread = self._levels.predict(kernels), max(self._spreads.predict(kernels), self._min_spread)
        standardised = self._link.for_one_target(relative, relative[design.reference_rows(pairs)])
        ones = np.ones(len(pairs))
        return self._make_prior(pairs, design.inputs(pairs), level * ones, spread * ones, standardised)

    def _make_prior(
        self, pairs: pd.DataFrame, inputs: Floats, level: Floats, spread: Floats, standardised: Floats
    ) -> Prior:
        design = self.relative_model.design
        source = design.evidence.sources_of(pairs)
        traits = design.source_coordinates[source]
        # A study may have tried only a target's neighbours. Slopes fitted to their inputs would not hold for the rest.
        if self._studies is None:
            traits = np.hstack([traits, inputs / math.sqrt(inputs.shape[1])]) / math.sqrt(2)
        extra_variance = np.where(np.isin(source, design.sources), 0.0, self._new_source_variance)
        return Prior(level + spread * standardised, level, spread, source, traits, extra_variance, np.zeros(len(pairs)))

    def _forecast(
        self, pairs: pd.DataFrame, prior: Prior, calibration: Calibration, scores: Floats, noise: Floats
    ) -> Forecast:
        design, rows = self.relative_model.design, np.flatnonzero(~np.isnan(scores))
        distribution = calibration.errors.distribution_given(prior, rows, scores[rows], noise[rows])
        reference = prior.score[design.reference_rows(pairs)]
        measured_ranks = (reference > prior.score[rows, None]).sum(axis=1) / max(len(reference) - 1, 1)
        gap = prior.spread * self._leads[design.is_new_source(pairs).astype(int)]
        return Forecast(prior, distribution, calibration, np.minimum(measured_ranks, 1), gap)

    def _own_scores(self, pairs: pd.DataFrame) -> pd.DataFrame:
        return self._measured[self._measured["target"].eq(pairs["target"].iloc[0])]

    def _scores_by_table(self) -> pd.DataFrame:
        """The tables' own scores for the training pairs, each with its pair's `row`."""
        assert self._studies
        return self._studies.scores[[*ENDS, "score", "origin"]].merge(self._pairs)

    @cached_property
    def _calibration_between_tables(self) -> Calibration | None:
        """The errors of predicting one table's scores from the other tables'. None if they share too few targets."""
        if self._studies is None:
            return None
        cases = self._scores_by_table()
        cases = cases.assign(others=combine_other_tables(cases)).dropna()
        if cases["target"].nunique() < 2:
            return None
        level = cases.groupby(["origin", "target"])["others"].transform("mean").to_numpy()
        prior = self._held_out.take(cases["row"].to_numpy())
        return self._calibrate(prior._replace(score=cases["others"].to_numpy(), level=level), cases)

    def _calibrate(self, prior: Prior, cases: pd.DataFrame) -> Calibration:
        case = group_numbers(cases, ["origin", "target"])
        differ = cases["score"].groupby(case).transform("nunique") > 1
        languages, targets = len(self.relative_model.design.evidence.codes), cases["target"][differ].nunique()
        return Calibration(prior, cases["score"].to_numpy(float), case, languages, targets)


@dataclass(frozen=True)
class _Link:
    """An increasing map from relative scores to z-scores: slope · (1 − exp(−curvature · x)) / curvature.

    Both its input and its output are centred in each target.
    """

    curvature: float
    slope: float = 1.0

    @classmethod
    def fit(cls, relative: Floats, standardised: Floats, target: Numbers, rows: Numbers) -> "_Link":
        """Choose the curvature and the slope by least squares on these rows."""
        errors = {}
        for curvature in CURVATURES:
            curve = cls(curvature)(relative, target)[rows]
            slope = max(float(curve @ standardised[rows] / (curve @ curve + 1e-12)), MIN_SLOPE)
            errors[cls(curvature, slope)] = ((standardised[rows] - slope * curve) ** 2).sum()
        return min(errors, key=errors.__getitem__)

    def __call__(self, relative: Floats, target: Numbers) -> Floats:
        return centred(self._curve(centred(relative, target)), target)

    def for_one_target(self, relative: Floats, reference: Floats) -> Floats:
        """Apply the link to one target's relative scores, centred on the `reference` subset of them."""
        return np.asarray(self._curve(relative - reference.mean()) - self._curve(reference - reference.mean()).mean())

    def _curve(self, relative: Floats) -> Floats:
        return np.asarray(-self.slope * np.expm1(-self.curvature * relative) / self.curvature)


class KernelSpectra(NamedTuple):
    """The eigendecompositions of some mixes of the kernels between targets: each kernel alone, and last their mean."""

    mixes: Floats  # [mixes, kernels]
    values: Floats  # [mixes, targets]
    vectors: Floats  # [mixes, targets, targets]

    @classmethod
    def of(cls, kernels: Floats) -> "KernelSpectra":
        kinds, targets, _ = kernels.shape
        mixes = np.vstack([np.eye(kinds), np.full(kinds, 1 / kinds)])[-1 if targets > MANY_TARGETS else 0 :]
        values, vectors = np.linalg.eigh(np.tensordot(mixes, kernels, 1))
        return cls(mixes, np.maximum(values, 0), vectors)


class TargetRegression:
    """Predicts one number for a target, such as its mean score, from the values of similar targets.

    There is a Gaussian process with an unknown mean for each kernel and signal-to-noise ratio, and they are averaged by
    marginal likelihood. The mean of the kernels has half of the prior probability. `held_out` has each training
    target's leave-one-out prediction.
    """

    def __init__(self, spectra: KernelSpectra, values: Floats) -> None:
        count, kinds = len(values), spectra.mixes.shape[1]
        self.mean, self.duals = float(values.mean()), np.zeros((kinds, count))
        self.held_out = (values.sum() - values) / (count - 1) if count > 1 else np.full(1, np.nan)
        if count < MIN_TARGETS or np.ptp(values) == 0:
            return
        scale = values.std()
        values = (values - self.mean) / scale
        # A model is a kernel and a ratio. Its covariance is ratio · kernel + I, which has the kernel's eigenvectors.
        mixes = np.kron(spectra.mixes, SIGNAL_TO_NOISE[:, None])
        log_prior = np.repeat(np.log(np.count_nonzero(spectra.mixes, axis=1)), len(SIGNAL_TO_NOISE))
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

        # Leaving a target out changes each model's likelihood as well as its prediction. Both have closed forms.
        misfits = np.maximum(misfits[:, None] - duals**2 / diagonals, 1e-12)
        without = _softmax(
            log_prior[:, None] - 0.5 * ((count - 2) * np.log(misfits) + log_determinants[:, None] + np.log(diagonals))
        )
        self.held_out = self.mean + scale * (values - (without * duals / diagonals).sum(axis=0))
        self.mean += scale * float(shares @ means)

    def predict(self, kernels: Floats) -> float:
        """`kernels` is [kernels, targets], between the new target and the known ones."""
        return self.mean + float((self.duals * kernels).sum())


def _softmax(logs: Floats) -> Floats:
    shares = np.exp(logs - logs.max(axis=0))
    return np.asarray(shares / shares.sum(axis=0))
