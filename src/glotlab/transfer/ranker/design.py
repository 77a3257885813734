"""What the predictor sees of a pair. Every scale is set by the training pairs, and none by a score."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from glotlab.arrays import Flags, Floats, Numbers
from glotlab.transfer.evidence.registry import TYPOLOGY, Evidence
from glotlab.transfer.ranker.gaussian_process import projection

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
