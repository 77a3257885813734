"""Order the sources for a target, with a Gaussian process whose prior mean is a fixed mix of language similarities.

The model predicts *relative scores*, which are scores standardised within each target:

    relative score(s, t) = prior mean(s, t) + columns(s, t) · weights + coordinates(t) · affinities(s) + noise

`Design` turns a pair into its columns and a target into its kernels, `RelativeScoreModel` fits and predicts, and
`solve` does the linear algebra. The prior mean matters for small tables and for ATLAS, and makes no difference on
the large published tables.

A source's *general effect* is its mean advantage over the table's targets, beyond what its similarities explain. In a
published table, that and its affinities also reflect the study's data sets, so they count for less far from the table.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from glotlab.arrays import Flags, Floats, Numbers
from glotlab.errors import InputError
from glotlab.ranking.grouping import rows_by_number, standardised
from glotlab.transfer.evidence import TYPOLOGY, Evidence

RESOURCE_WIDTH = 0.5  # the kernel's length scale for log Wikipedia size: sizes within a factor of three are similar
FEATURE_WIDTH = 0.7  # its length scale for a pair feature, in standard deviations of the feature's ranks
FUSION_WEIGHTS = {"lineage": 2, "phonology": 1 / 3, "inventory": 1 / 3}  # in the prior mean. Other similarities have 1
ACROSS_PRETRAINING = 0.5  # scales the kernels between two languages, if the encoder was pretrained on only one of them
SOURCE_COORDINATES = 24  # the kernel between sources is truncated to this many eigenvectors
TARGET_COORDINATES = 64  # and the kernel between targets to this many
MAX_INPUTS_IN_PRODUCTS = 24  # the number of products is quadratic, so any further inputs get only a linear term
MAX_CELLS = 24_000_000  # pairs × columns. With no pair features, this allows 400,000 pairs


class Variances(NamedTuple):
    """The prior variance of each part of the model, as a share of the variance of one target's scores."""

    similarities: float = 0.03  # of all the similarities' weights together, around their weights in the prior mean
    pair_features: float = 0.3  # of all the pair features' weights together
    products: float = 0.1  # of the weights of the products of two inputs
    source_size: float = 0.04  # of the weight of the source's Wikipedia size, and of its being pretrained on
    similar_sources: float = 0.05  # of the effect that a source shares with similar sources
    source: float = 0.1  # of a source's own effect on every target
    affinity: float = 0.5  # of a source's effect on a group of similar targets
    noise: float = 0.4


@dataclass(frozen=True)
class RankerSettings:
    """The model's hyperparameters. They are the same for every table, and benchmarks/rankers.py varies each."""

    variances: Variances = field(default_factory=Variances)
    fusion_weight: float = 0.85  # the prior mean is this times the weighted mean of the standardised similarities
    log_rank_share: float = 0.5  # the weight of the log rank in a relative score. The z-score has the rest
    learned_share: float = 1.0  # what is learned from the table is shrunk towards the prior mean by this factor
    distrust: float = 0.0  # how fast a source's own record fades for a target far from the table. See `trust`


DEFAULT_SETTINGS = RankerSettings()
# A published table partly reflects its own data sets, encoder and languages, which differ from the user's. These were
# chosen by training on one table without a whole family or region, and testing on that family or region in another.
SETTINGS_FOR_PUBLISHED_SCORES = RankerSettings(Variances(products=0), learned_share=0.6, distrust=1)
# With automatic labels, a source's general effect mostly tells how well the labelling worked in its language.
SETTINGS_FOR_SILVER_SCORES = replace(SETTINGS_FOR_PUBLISHED_SCORES, distrust=2)
# ATLAS teaches little but which large languages help, and that holds for distant targets too.
SETTINGS_FOR_ATLAS = RankerSettings(Variances(products=0.02), learned_share=0.6)


class Design:
    """Turns pairs into the model's inputs, columns and kernels. It is fitted to the training pairs, and sees no score.

    `pairs` has the columns source and target, as codes of `evidence`, and the named pair features. A pair's *inputs*
    are its language similarities, followed by its pair features.
    """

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

        # A pair feature that never varies within a target, such as its corpus size, is a trait of the target.
        by_target = pd.DataFrame(self._standardised(pairs)).groupby(target)
        fixed = (by_target.max() - by_target.min()).max().to_numpy() < 1e-9
        self._traits = [column for column in range(len(evidence.similarities), len(self.names)) if fixed[column]]
        self._target_traits = np.nan_to_num(by_target.mean().to_numpy()[:, self._traits])
        self._kernels_with_targets = self._language_kernels(self.targets)
        self.kernels = self._with_traits(self._kernels_with_targets[:, self.targets], self._target_traits)
        for kernel in self.kernels:
            np.fill_diagonal(kernel, 1)

        # These have a row for every language, so that they also describe a source that was not in training.
        source_kernel = self._language_kernels(self.sources).mean(axis=0)
        self.source_coordinates = source_kernel @ projection(source_kernel[self.sources], SOURCE_COORDINATES)
        sizes = evidence.resources[self.sources]
        within = np.clip(evidence.resources, sizes.min(), sizes.max())
        self._source_sizes = (within - sizes.mean()) / max(sizes.std(), RESOURCE_WIDTH)

    def is_new_source(self, pairs: pd.DataFrame) -> Flags:
        return ~np.isin(self.evidence.sources_of(pairs), self.sources)

    def reference_rows(self, pairs: pd.DataFrame) -> Flags:
        """The rows to take a target's averages over: those of training sources, or all rows if there are none."""
        is_new = self.is_new_source(pairs)
        return is_new if is_new.all() else ~is_new

    def inputs(self, pairs: pd.DataFrame) -> Floats:
        """[pairs, names], clipped to the training range and standardised. An unknown input gets the mean, 0."""
        return np.nan_to_num(self._standardised(pairs))

    def fused(self, inputs: Floats) -> Floats:
        """The weighted mean of the standardised similarities, on which the prior mean is based."""
        weights = np.array([FUSION_WEIGHTS.get(name, 1) for name in self.evidence.similarities])
        return np.asarray(inputs[:, : len(weights)] @ weights / weights.sum())

    def pair_columns(self, inputs: Floats) -> Floats:
        """The inputs and their products, each scaled so that its weight has a standard normal prior."""
        count = min(len(self.names), MAX_INPUTS_IN_PRODUCTS)
        first, second = np.triu_indices(count)
        product_scales = np.where(first == second, 1, np.sqrt(2)) * np.sqrt(self.variances.products) / count
        counts = np.array([len(self.evidence.similarities), len(self.pair_features)])
        variances = [self.variances.similarities, self.variances.pair_features] / np.maximum(counts, 1)
        linear = inputs * np.sqrt(np.repeat(variances, counts))
        return np.hstack([linear, inputs[:, first] * inputs[:, second] * product_scales])

    def source_columns(self, source: Numbers) -> Floats:
        """The source's Wikipedia size, whether it was pretrained on, and its coordinates, scaled as `pair_columns`."""
        is_pretrained = self.evidence.is_pretrained
        own = np.column_stack([self._source_sizes[source], is_pretrained[source] - is_pretrained[self.sources].mean()])
        coordinates = self.source_coordinates[source] * np.sqrt(self.variances.similar_sources)
        return np.hstack([own * np.sqrt(self.variances.source_size), coordinates])

    def target_kernels(self, pairs: pd.DataFrame) -> Floats:
        """[kernels, training targets]: each training target's similarity to the one target of these pairs."""
        target = self.evidence.target_of(pairs)
        if target in self.targets:
            return np.asarray(self.kernels[:, np.searchsorted(self.targets, target)])
        # Added candidates and missing values are left out, so that they cannot change the target's traits.
        given = self._standardised(pairs[self.reference_rows(pairs)])[:, self._traits]
        traits = np.nansum(given, axis=0, keepdims=True) / np.maximum(np.isfinite(given).sum(axis=0), 1)
        return self._with_traits(self._kernels_with_targets[:, [target]], traits)[:, 0]

    def _standardised(self, pairs: pd.DataFrame) -> Floats:
        return np.asarray((np.clip(self._raw(pairs), *self._range) - self._mean) / self._spread)

    def _raw(self, pairs: pd.DataFrame) -> Floats:
        source, target = self.evidence.ends(pairs)
        columns = [similarity[source, target] for similarity in self.evidence.similarities.values()]
        for name, known in zip(self.pair_features, self._sorted, strict=True):
            # A pair feature is replaced by its rank, since sizes and ratios span orders of magnitude.
            values = pairs[name].to_numpy(float)
            ranks = np.searchsorted(known, values, "left") + np.searchsorted(known, values, "right")
            columns.append(np.where(np.isnan(values), np.nan, ranks))
        return np.column_stack(columns)

    def _with_traits(self, kernels: Floats, traits: Floats) -> Floats:
        """Append a Gaussian kernel for each trait of the targets."""
        gaps = traits.T[:, :, None] - self._target_traits.T[:, None, :]
        return np.concatenate([kernels, np.exp(-0.5 * (gaps / FEATURE_WIDTH) ** 2)])

    def _language_kernels(self, seen: Numbers) -> Floats:
        """[kernels, all languages, seen languages]. Each kernel is positive semidefinite among the seen languages."""
        kernels = []
        for name, similarity in self.evidence.similarities.items():
            kernel = similarity[:, seen]
            if name in TYPOLOGY:  # a Gaussian kernel, as wide as the median distance
                apart = 1 - kernel[seen][kernel[seen] < 1 - 1e-9]
                kernel = np.exp((kernel - 1) / (np.median(apart) if len(apart) else 1))
            kernels.append(_fill_unknown(kernel, seen))
        resources = self.evidence.resources
        within = np.clip(resources, resources[seen].min(), resources[seen].max())
        kernels.append(np.exp(-0.5 * ((within[:, None] - resources[seen]) / RESOURCE_WIDTH) ** 2))
        is_pretrained = self.evidence.is_pretrained
        return np.stack(kernels) * np.where(is_pretrained[:, None] == is_pretrained[seen], 1, ACROSS_PRETRAINING)


def _fill_unknown(kernel: Floats, seen: Numbers) -> Floats:
    """Treat a language with no data as the mean of the seen ones, which keeps the kernel positive semidefinite."""
    known = ~np.isnan(kernel[seen].diagonal())
    if not known.any():
        return np.zeros_like(kernel)
    kernel = np.where(known, kernel, kernel[:, known].mean(axis=1, keepdims=True))
    return np.where(np.isnan(kernel), kernel[seen[known]].mean(axis=0), kernel)


class RelativeScoreModel:
    """Predicts *relative scores*, which compare a source with the other sources of the same target.

    `pairs` has the columns source, target and score, and the named pair features. See `is_measured` for estimates.
    """

    def __init__(
        self, evidence: Evidence, pairs: pd.DataFrame, pair_features: Sequence[str], settings: RankerSettings
    ) -> None:
        _check_size(len(pairs), len(evidence.similarities) + len(pair_features))
        self.settings, self.design = settings, Design(evidence, pairs, pair_features, settings.variances)
        design, (language, target) = self.design, evidence.ends(pairs)
        source, self.target = np.searchsorted(design.sources, language), np.searchsorted(design.targets, target)
        self.by_target, self.target_similarity = rows_by_number(self.target), design.kernels.mean(axis=0)
        self.inputs = design.inputs(pairs)
        prior = settings.fusion_weight * design.fused(self.inputs)
        pair_columns, source_columns = design.pair_columns(self.inputs), design.source_columns(language)
        estimated = ~is_measured(pairs, pair_features)
        noise, error_columns = _errors_of_estimates(source, estimated)

        values = relative_scores(pairs["score"].to_numpy(float), self.target, settings.log_rank_share) - prior
        # Centre within each target. Its estimates are centred apart from its measurements, as they may share a bias.
        columns = np.hstack([pair_columns, source_columns, error_columns])
        for rows in rows_by_number(2 * self.target + estimated):
            columns[rows] -= columns[rows].mean(axis=0)
            values[rows] -= values[rows].mean()
        kernel = settings.variances.source + settings.variances.affinity * self.target_similarity
        to_coordinates = projection(kernel, TARGET_COORDINATES)
        coordinates = kernel @ to_coordinates
        values *= settings.learned_share  # this shrinks all that is learned, which is linear in the values
        solution = solve(source, self.target, columns, values, coordinates, settings.variances.noise * noise)

        splits = np.cumsum([pair_columns.shape[1], source_columns.shape[1]])
        self.pair_weights, self.source_weights, _ = np.split(solution.weights, splits)
        duals = np.zeros((len(design.sources), len(design.targets)))
        duals[source, self.target] = solution.duals
        duals = duals @ coordinates @ to_coordinates.T
        self.affinities = settings.variances.affinity * duals  # [sources, targets], weighted by target similarity
        self.source_effects = settings.variances.source * duals.sum(axis=1)  # [sources]

        # Each training pair's prediction with its target left out: in full, and as if its source were new.
        pair_weights, source_weights, _ = np.split(solution.held_out_weights[self.target], splits, axis=1)
        by_pair, by_source = prior + (pair_columns * pair_weights).sum(axis=1), source_columns * source_weights
        self._general_trust, self._specific_trust = trust(evidence, design.targets, settings.distrust)
        in_general, in_particular = self._general_trust[target], self._specific_trust[target]
        closeness = self.target_similarity.mean(axis=0)[self.target] / self.target_similarity.mean()
        general = self._general_effect(pairs, closeness)  # It only divides the held-out effect between the two trusts.
        effect = by_source.sum(axis=1) + solution.held_out_affinity
        self.held_out = by_pair + in_particular * effect + (in_general - in_particular) * general
        self.held_out_new_source = by_pair + in_general * by_source[:, :2].sum(axis=1)

    def predict(self, pairs: pd.DataFrame) -> Floats:
        """The relative scores of pairs that share one target."""
        by_pair = self.input_effect(self.design.inputs(pairs))
        return np.asarray(by_pair + self.source_effect(pairs) + self.target_effects(pairs).sum(axis=1))

    def input_effect(self, inputs: Floats) -> Floats:
        """The part of a prediction that is due to the pair's similarities and features."""
        prior = self.settings.fusion_weight * self.design.fused(inputs)
        return np.asarray(prior + self.design.pair_columns(inputs) @ self.pair_weights)

    def source_effect(self, pairs: pd.DataFrame) -> Floats:
        """The part that is due to each source's general effect, as far as it is trusted for the pairs' one target."""
        closeness = self.design.target_kernels(pairs).mean() / self.target_similarity.mean()
        weight = self._general_trust[self.design.evidence.target_of(pairs)]
        return np.asarray(weight * self._general_effect(pairs, closeness))

    def target_effects(self, pairs: pd.DataFrame) -> Floats:
        """[pairs, training targets]: the part that is due to the source's scores for each target."""
        weight = self._specific_trust[self.design.evidence.target_of(pairs)]
        return np.asarray(weight * self._lookup_by_source(pairs, self.affinities) * self.excess_similarity(pairs))

    def excess_similarity(self, pairs: pd.DataFrame) -> Floats:
        """[training targets]: each one's similarity to the pairs' target, beyond its usual share of their total."""
        similarity, usual = self.design.target_kernels(pairs).mean(axis=0), self.target_similarity.mean(axis=0)
        return np.asarray(similarity - usual * similarity.sum() / usual.sum())

    def _general_effect(self, pairs: pd.DataFrame, closeness: Floats | float) -> Floats:
        """`closeness` is the target's mean similarity to the training targets, as a multiple of the usual one."""
        shared = self.design.source_columns(self.design.evidence.sources_of(pairs)) @ self.source_weights
        mean_affinity = self._lookup_by_source(pairs, self.affinities @ self.target_similarity.mean(axis=0))
        return np.asarray(shared + self._lookup_by_source(pairs, self.source_effects) + closeness * mean_affinity)

    def _lookup_by_source(self, pairs: pd.DataFrame, values: Floats) -> Floats:
        """Each pair's row of `values`, which has a row for each training source. A new source gets zeros."""
        rows = pd.Index(self.design.sources).get_indexer(pd.Index(self.design.evidence.sources_of(pairs)))
        return np.concatenate([values, np.zeros_like(values[:1])])[rows]


def trust(evidence: Evidence, targets: Numbers, distrust: float) -> tuple[Floats, Floats]:
    """For each language as the target, the weights from 0 to 1 of the sources' general effects and of their affinities.

    The first follows its mean nearness to the training `targets`, by lineage and geography, and the second its nearness
    to the nearest. Each is 1 for a usual training target, and falls by `distrust` times the share that is lacking.
    """
    nearness = np.nansum([evidence.similarities[name][:, targets] for name in ("lineage", "geography")], axis=0)
    nearness[targets, np.arange(len(targets))] = 0
    general, specific = (
        np.clip(1 - distrust * (1 - own / (own[targets].mean() or 1)), 0, 1)
        for own in (nearness.mean(axis=1), nearness.max(axis=1))
    )
    return general, specific


def _check_size(pairs: int, inputs: int) -> None:
    """Refuse a table that needs too much memory, which grows with the pairs times the columns."""
    count = min(inputs, MAX_INPUTS_IN_PRODUCTS)
    columns = inputs + count * (count + 1) // 2 + SOURCE_COORDINATES + 2
    if pairs > (most := int(round(MAX_CELLS / columns, -3))):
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
    """A mix of each target's z-scores and negative log ranks. The log ranks give weight to the best few sources."""
    log_ranks = np.log(pd.Series(scores).groupby(target).rank(ascending=False).to_numpy())
    mixed = (1 - log_rank_share) * standardised(scores, target) - log_rank_share * standardised(log_ranks, target)
    return standardised(mixed, target)


def _errors_of_estimates(source: Numbers, estimated: Flags) -> tuple[Floats, Floats]:
    """Each pair's noise as a multiple of a measurement's, and a column for each source that has estimates.

    The model that made a table's estimates tends to make the same error for every target of a source. The column
    absorbs that error, and is not used to predict. All of a source's estimates together weigh as much as one
    measurement.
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
    """Fit the Gaussian process, and find in closed form what it would predict for each target if that were held out.

        value(s, t) = columns(s, t) · weights + coordinates(t) · affinities(s) + noise

    The weights and each source's affinities have standard normal priors. Sources are independent given the weights, so
    Woodbury's identity solves one source at a time, and the time is linear in the number of pairs.

    Sources and targets are numbered from 0. `coordinates` has a row for each target, and `noise` a variance for each
    pair.
    """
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


def projection(kernel: Floats, max_rank: int) -> Floats:
    """The matrix that turns a language's kernel with the seen languages into at most `max_rank` coordinates.

    Their inner products approximate the kernel by its leading eigenvectors, which is Nyström's method.
    """
    values, vectors = np.linalg.eigh(kernel)
    kept = (values > 1e-6) & (np.arange(len(values)) >= len(values) - max_rank)
    return np.asarray(vectors[:, kept] / np.sqrt(values[kept]))
