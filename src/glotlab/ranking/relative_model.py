"""What the predictor sees of a pair. Every scale is set by the training pairs, and none by a score."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from glotlab.arrays import Flags, Floats, Numbers
from glotlab.errors import InputError
from glotlab.ranking.grouping import rows_by_number, standardised
from glotlab.transfer.evidence import TYPOLOGY, Evidence

RESOURCE_WIDTH = 0.5  # Wikipedias within a factor of three are alike
FEATURE_WIDTH = 0.7  # in standard deviations of a ranked pair feature
MOST_IN_PRODUCTS = 24  # products grow with the square, so further pair features enter linearly alone
FUSION_WEIGHTS = {"lineage": 2, "phonology": 1 / 3, "inventory": 1 / 3}  # any other similarity has 1
SOURCE_COORDINATES = 24  # the kernel between sources is cut to this many eigenvectors


class Variances(NamedTuple):
    """The prior variance of each part of the model, as a share of the variance of one target's scores."""

    similarities: float = 0.03  # of all their weights together, around those of the fusion
    pair_features: float = 0.3
    products: float = 0.1  # of every two similarities or pair features
    source_size: float = 0.04  # of the weight of the source's Wikipedia size
    similar_sources: float = 0.05  # of the effect that a source shares with sources like it
    source: float = 0.1  # of a source's own effect on every target
    affinity: float = 0.5  # of a source's effect on a group of similar targets
    noise: float = 0.4


class Design:
    """`pairs` has the columns source and target, as codes of `evidence`, and the named pair features."""

    def __init__(
        self, evidence: Evidence, pairs: pd.DataFrame, pair_features: Sequence[str], variances: Variances
    ) -> None:
        self.evidence, self.variances = evidence, variances
        self.pair_features = list(pair_features)
        self.names = [*evidence.similarities, *pair_features]
        source, target = evidence.ends(pairs)
        self.sources, self.targets = np.unique(source), np.unique(target)
        self._sorted = [np.sort(pairs[name].dropna().to_numpy(float)) for name in pair_features]
        raw = pd.DataFrame(self._raw(pairs))
        spread = raw.std(ddof=0).to_numpy()
        self._mean, self._spread = raw.mean().to_numpy(), np.where(spread > 1e-9, spread, np.inf)
        self._range = raw.min().to_numpy(), raw.max().to_numpy()

        # A pair feature that never varies within a target, such as its corpus size, describes the target.
        by_target = pd.DataFrame(self._standardised(pairs)).groupby(target)
        fixed = (by_target.max() - by_target.min()).max().to_numpy() < 1e-9
        self._traits = [column for column in range(len(evidence.similarities), len(self.names)) if fixed[column]]
        self._target_traits = np.nan_to_num(by_target.mean().to_numpy()[:, self._traits])
        self._target_kernels = self._language_kernels(self.targets)
        self.kernels = self._with_traits(self._target_kernels[:, self.targets], self._target_traits)
        for kernel in self.kernels:
            np.fill_diagonal(kernel, 1)

        # These have a row for every language, so that a new source has them too.
        likeness = self._language_kernels(self.sources).mean(axis=0)
        self.source_coordinates = likeness @ projection(likeness[self.sources], SOURCE_COORDINATES)
        sizes = evidence.resources[self.sources]
        within = np.clip(evidence.resources, sizes.min(), sizes.max())
        self._source_sizes = (within - sizes.mean()) / max(sizes.std(), RESOURCE_WIDTH)

    def is_new_source(self, pairs: pd.DataFrame) -> Flags:
        return ~np.isin(self.evidence.ends(pairs)[0], self.sources)

    def averaged_over(self, pairs: pd.DataFrame) -> Flags:
        """The rows that a target's averages are taken over: those of training sources, or all if there is none."""
        is_new = self.is_new_source(pairs)
        return is_new if is_new.all() else ~is_new

    def measures(self, pairs: pd.DataFrame) -> Floats:
        """[pairs, names], standardised. What is unknown is average, and nothing goes beyond the training range."""
        return np.nan_to_num(self._standardised(pairs))

    def fused(self, measures: Floats) -> Floats:
        """A weighted mean of the standardised similarities: what the model believes before it has seen a score."""
        weights = np.array([FUSION_WEIGHTS.get(name, 1) for name in self.evidence.similarities])
        return np.asarray(measures[:, : len(weights)] @ weights / weights.sum())

    def pair_columns(self, measures: Floats) -> Floats:
        """The measures and their products, each scaled so that its weight has a standard normal prior."""
        count = min(len(self.names), MOST_IN_PRODUCTS)
        first, second = np.triu_indices(count)
        product_scales = np.where(first == second, 1, np.sqrt(2)) * np.sqrt(self.variances.products) / count
        counts = np.array([len(self.evidence.similarities), len(self.pair_features)])
        variances = [self.variances.similarities, self.variances.pair_features] / np.maximum(counts, 1)
        linear = measures * np.sqrt(np.repeat(variances, counts))
        return np.hstack([linear, measures[:, first] * measures[:, second] * product_scales])

    def source_columns(self, source: Numbers) -> Floats:
        """The source's Wikipedia size, then its coordinates among sources, scaled as `pair_columns` are."""
        size = self._source_sizes[source] * np.sqrt(self.variances.source_size)
        return np.column_stack([size, self.source_coordinates[source] * np.sqrt(self.variances.similar_sources)])

    def kernels_of(self, pairs: pd.DataFrame) -> Floats:
        """[kinds, training targets]: how like each is the one target of these pairs."""
        target = self.evidence.target_of(pairs)
        if target in self.targets:
            return np.asarray(self.kernels[:, np.searchsorted(self.targets, target)])
        # Neither a further candidate nor a row that lacks a trait may change what the target is like.
        given = self._standardised(pairs[self.averaged_over(pairs)])[:, self._traits]
        traits = np.nansum(given, axis=0, keepdims=True) / np.maximum(np.isfinite(given).sum(axis=0), 1)
        return self._with_traits(self._target_kernels[:, [target]], traits)[:, 0]

    def _standardised(self, pairs: pd.DataFrame) -> Floats:
        return np.asarray((np.clip(self._raw(pairs), *self._range) - self._mean) / self._spread)

    def _raw(self, pairs: pd.DataFrame) -> Floats:
        source, target = self.evidence.ends(pairs)
        columns = [similarity[source, target] for similarity in self.evidence.similarities.values()]
        for name, known in zip(self.pair_features, self._sorted, strict=True):
            # As ranks, since sizes and ratios span orders of magnitude.
            values = pairs[name].to_numpy(float)
            ranks = np.searchsorted(known, values, "left") + np.searchsorted(known, values, "right")
            columns.append(np.where(np.isnan(values), np.nan, ranks))
        return np.column_stack(columns)

    def _with_traits(self, kernels: Floats, traits: Floats) -> Floats:
        gaps = traits.T[:, :, None] - self._target_traits.T[:, None, :]
        return np.concatenate([kernels, np.exp(-0.5 * (gaps / FEATURE_WIDTH) ** 2)])

    def _language_kernels(self, seen: Numbers) -> Floats:
        """[kinds, all languages, seen languages], each positive semidefinite among the seen."""
        kernels = []
        for name, similarity in self.evidence.similarities.items():
            kernel = similarity[:, seen]
            if name in TYPOLOGY:  # a Gaussian kernel, as wide as the median distance
                apart = 1 - kernel[seen][kernel[seen] < 1 - 1e-9]
                kernel = np.exp((kernel - 1) / (np.median(apart) if len(apart) else 1))
            kernels.append(_fill_unknown(kernel, seen))
        resources = self.evidence.resources
        within = np.clip(resources, resources[seen].min(), resources[seen].max())  # no size is beyond those seen
        return np.stack([*kernels, np.exp(-0.5 * ((within[:, None] - resources[seen]) / RESOURCE_WIDTH) ** 2)])


def _fill_unknown(kernel: Floats, seen: Numbers) -> Floats:
    """Treat an unknown language as the mean of the seen ones that are known. That keeps a kernel a kernel."""
    known = ~np.isnan(kernel[seen].diagonal())
    if not known.any():
        return np.zeros_like(kernel)
    kernel = np.where(known, kernel, kernel[:, known].mean(axis=1, keepdims=True))
    return np.where(np.isnan(kernel), kernel[seen[known]].mean(axis=0), kernel)


TARGET_COORDINATES = 64  # the kernel between targets is cut to this many eigenvectors
MOST_CELLS = 24_000_000  # pairs × columns. With no pair features, this is 400,000 pairs


@dataclass(frozen=True)
class Method:
    """The model's settings. None is fitted to a table, and benchmarks/rankers.py varies each."""

    variances: Variances = field(default_factory=Variances)
    fusion_weight: float = 0.85  # of the mean standardised similarity, in the prior mean
    log_rank_share: float = 0.5  # in a relative score. The rest is the standardised score
    learned_share: float = 1.0  # how much of what the table adds to the prior mean is kept


DEFAULT = Method()
# Some of what a published table shows is due to its own data sets and encoder, and will not hold for the user's.
FOR_ANOTHER_STUDY = Method(Variances(products=0.02), learned_share=0.6)


class Ranker:
    """Predicts *relative scores*, which compare a source with the other sources of the same target.

    `pairs` has the columns source, target and score, and the named pair features. See `is_measured` for estimates.
    """

    def __init__(self, evidence: Evidence, pairs: pd.DataFrame, pair_features: Sequence[str], method: Method) -> None:
        _check_size(len(pairs), len(evidence.similarities) + len(pair_features))
        self.method, self.design = method, Design(evidence, pairs, pair_features, method.variances)
        design, (language, target) = self.design, evidence.ends(pairs)
        source, self.target = np.searchsorted(design.sources, language), np.searchsorted(design.targets, target)
        self.by_target, self.likeness = rows_by_number(self.target), design.kernels.mean(axis=0)
        self.measures = design.measures(pairs)
        prior = method.fusion_weight * design.fused(self.measures)
        pair_columns, source_columns = design.pair_columns(self.measures), design.source_columns(language)
        estimated = ~is_measured(pairs, pair_features)
        noise, error_columns = _errors_of_estimates(source, estimated)

        values = relative_scores(pairs["score"].to_numpy(float), self.target, method.log_rank_share) - prior
        # Only differences within a target count, and a target's estimates may all be off by the same amount.
        columns = np.hstack([pair_columns, source_columns, error_columns])
        for rows in rows_by_number(2 * self.target + estimated):
            columns[rows] -= columns[rows].mean(axis=0)
            values[rows] -= values[rows].mean()
        kernel = method.variances.source + method.variances.affinity * self.likeness
        to_coordinates = projection(kernel, TARGET_COORDINATES)
        coordinates = kernel @ to_coordinates
        values *= method.learned_share  # every result is linear in the values
        solution = solve(source, self.target, columns, values, coordinates, method.variances.noise * noise)

        splits = np.cumsum([pair_columns.shape[1], source_columns.shape[1]])
        self.pair_weights, self.source_weights, _ = np.split(solution.weights, splits)
        duals = np.zeros((len(design.sources), len(design.targets)))
        duals[source, self.target] = solution.duals
        duals = duals @ coordinates @ to_coordinates.T
        self.source_effects = method.variances.source * duals.sum(axis=1)  # [sources]
        self.affinities = method.variances.affinity * duals  # [sources, targets], to be weighted by `likeness`

        # Each training pair's prediction with its target left out: in full, and as if its source were new.
        pair_weights, source_weights, _ = np.split(solution.held_out_weights[self.target], splits, axis=1)
        by_pair, by_source = prior + (pair_columns * pair_weights).sum(axis=1), source_columns * source_weights
        self.held_out = by_pair + by_source.sum(axis=1) + solution.held_out_affinity
        self.held_out_new_source = by_pair + by_source[:, 0]

    def predict(self, pairs: pd.DataFrame) -> Floats:
        """For pairs that share one target."""
        affinities = self.affinities @ self.design.kernels_of(pairs).mean(axis=0)
        return self.from_measures(self.design.measures(pairs)) + self.from_source(pairs, affinities)

    def from_measures(self, measures: Floats) -> Floats:
        """The part of a prediction that is due to the pair's similarities and features."""
        prior = self.method.fusion_weight * self.design.fused(measures)
        return np.asarray(prior + self.design.pair_columns(measures) @ self.pair_weights)

    def from_source(self, pairs: pd.DataFrame, affinities: Floats) -> Floats:
        """The rest of a prediction, given each training source's affinity for the target."""
        shared = self.design.source_columns(self.design.evidence.ends(pairs)[0]) @ self.source_weights
        return np.asarray(shared + self.of_sources(pairs, self.source_effects + affinities))

    def of_sources(self, pairs: pd.DataFrame, values: Floats) -> Floats:
        """Take values by training source to the rows of `pairs`. A new source has zeros."""
        rows = pd.Index(self.design.sources).get_indexer(pd.Index(self.design.evidence.ends(pairs)[0]))
        return np.concatenate([values, np.zeros_like(values[:1])])[rows]


def _check_size(pairs: int, measures: int) -> None:
    """Memory grows with the pairs times the columns, and each pair feature brings columns of products."""
    count = min(measures, MOST_IN_PRODUCTS)
    columns = measures + count * (count + 1) // 2 + SOURCE_COORDINATES + 1
    if pairs > (most := int(round(MOST_CELLS / columns, -3))):
        raise InputError(
            f"the table has {pairs:,} pairs, over the limit of {most:,}, which keeps memory under 2 GB. "
            "Keep the sources that you could train on, and the targets that are most like yours"
        )


def is_measured(pairs: pd.DataFrame, pair_features: Sequence[str]) -> Flags:
    """A score is a measurement unless a column `measured` marks it as a model's estimate, as ATLAS's table does."""
    if "measured" not in pairs or "measured" in pair_features:
        return np.ones(len(pairs), bool)
    return pairs["measured"].to_numpy(bool)


def relative_scores(scores: Floats, target: Numbers, log_rank_share: float) -> Floats:
    """Scores standardised in each target, and mixed with minus their log ranks, which stress the best few."""
    log_ranks = np.log(pd.Series(scores).groupby(target).rank(ascending=False).to_numpy())
    mixed = (1 - log_rank_share) * standardised(scores, target) - log_rank_share * standardised(log_ranks, target)
    return standardised(mixed, target)


def _errors_of_estimates(source: Numbers, estimated: Flags) -> tuple[Floats, Floats]:
    """Each pair's noise as a multiple of a measurement's, and a column for each source that has estimates.

    A model that fills in a table errs in the same way for every target of a source. The column takes up that shared
    error, and plays no part in predictions. All of a source's estimates together weigh as much as one measurement.
    """
    noise = np.where(estimated, np.bincount(source, estimated)[source], 1.0)
    return noise, (source[:, None] == np.unique(source[estimated])) * estimated[:, None].astype(float)


class Solution(NamedTuple):
    weights: Floats  # [columns]
    duals: Floats  # [pairs]: a source's affinities are the sum of its duals times their targets' coordinates
    held_out_weights: Floats  # [targets, columns]: the weights when the target's pairs are left out
    held_out_affinity: Floats  # [pairs]: coordinates · affinities when the pair's target is left out


def solve(
    source: Numbers, target: Numbers, columns: Floats, values: Floats, coordinates: Floats, noise: Floats
) -> Solution:
    """Sources and targets are numbered from 0. `coordinates` has a row a target, and `noise` a variance a pair."""
    # Multiply the columns and the values by the inverse of each source's own covariance, and keep its diagonal.
    both = np.column_stack([columns, values])
    scaled, diagonal = both / noise[:, None], 1 / noise
    for rows in rows_by_number(source):
        own = coordinates[target[rows]]
        weighted = own / noise[rows, None]
        gains = np.linalg.solve(np.eye(own.shape[1]) + own.T @ weighted, weighted.T).T
        scaled[rows] -= gains @ (weighted.T @ both[rows])
        diagonal[rows] -= (gains * weighted).sum(axis=1)
    whitened = scaled[:, :-1]
    precision = np.eye(columns.shape[1]) + columns.T @ whitened
    weights = np.asarray(np.linalg.solve(precision, columns.T @ scaled[:, -1]))
    duals = scaled[:, -1] - whitened @ weights  # the inverse of the whole covariance, times the values

    # A target has at most one pair from each source, so leaving it out is a downdate of the weights' precision.
    held_out_weights, residuals = np.empty((len(coordinates), len(weights))), np.empty(len(values))
    for number, rows in enumerate(rows_by_number(target)):
        own = whitened[rows] / diagonal[rows, None]
        change = np.linalg.solve(precision - own.T @ whitened[rows], own.T @ duals[rows])
        held_out_weights[number] = weights - change
        residuals[rows] = duals[rows] / diagonal[rows] + own @ change
    shared = np.einsum("pc,pc->p", columns, held_out_weights[target])
    return Solution(weights, duals, held_out_weights, values - residuals - shared)


def projection(kernel: Floats, most: int) -> Floats:
    """[seen languages, at most `most`]: it turns a language's kernel with the seen ones into coordinates.

    Their inner products approximate the kernel by its leading eigenvectors, which is Nyström's method.
    """
    values, vectors = np.linalg.eigh(kernel)
    kept = (values > 1e-6) & (np.arange(len(values)) >= len(values) - most)
    return np.asarray(vectors[:, kept] / np.sqrt(values[kept]))
