"""What the predictor sees of a pair. Every scale is set by the training pairs, and none by a score."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from glotlab.arrays import Flags, Floats, Numbers
from glotlab.transfer.evidence.registry import TYPOLOGY, Evidence

RESOURCE_WIDTH = 0.5  # Wikipedias within a factor of three are alike
FEATURE_WIDTH = 0.7  # in standard deviations of a ranked pair feature
MOST_IN_PRODUCTS = 24  # products grow with the square, so further pair features enter linearly alone


class Variances(NamedTuple):
    """Priors for the three kinds of column, in units of the variance of a target's standings."""

    linear: float = 0.3
    products: float = 0.1
    sources: float = 0.1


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

        # Coordinates whose inner products are the kernel between sources, so that a new source has them too.
        likeness = self._language_kernels(self.sources).mean(axis=0)
        values, vectors = np.linalg.eigh(likeness[self.sources])
        kept = values > 1e-6
        self._source_columns = likeness @ vectors[:, kept] / np.sqrt(values[kept]) * np.sqrt(variances.sources)

    def is_new_source(self, pairs: pd.DataFrame) -> Flags:
        return ~np.isin(self.evidence.ends(pairs)[0], self.sources)

    def reference(self, pairs: pd.DataFrame) -> Flags:
        """The rows that a target's averages are taken over: those of training sources, or all if there is none."""
        is_new = self.is_new_source(pairs)
        return is_new if is_new.all() else ~is_new

    def measures(self, pairs: pd.DataFrame) -> Floats:
        """[pairs, names], standardised. What is unknown is average, and nothing goes beyond the training range."""
        return np.nan_to_num(self._standardised(pairs))

    def columns(self, pairs: pd.DataFrame) -> Floats:
        """[pairs, columns], each scaled so that its weight has a standard normal prior."""
        return np.hstack([self.expand(self.measures(pairs)), self.source_columns(pairs)])

    def source_columns(self, pairs: pd.DataFrame) -> Floats:
        return np.asarray(self._source_columns[self.evidence.ends(pairs)[0]])

    def expand(self, measures: Floats) -> Floats:
        """The measures and their products: a polynomial kernel of degree 2, written out."""
        count = min(len(self.names), MOST_IN_PRODUCTS)
        first, second = np.triu_indices(count)
        products = measures[:, first] * measures[:, second] * np.where(first == second, 1, np.sqrt(2))
        linear = measures * np.sqrt(self.variances.linear / len(self.names))
        return np.hstack([linear, products * np.sqrt(self.variances.products) / count])

    def kernels_of(self, pairs: pd.DataFrame) -> Floats:
        """[kinds, training targets]: how like each is the one target of these pairs."""
        target = self.evidence.target_of(pairs)
        if target in self.targets:
            return np.asarray(self.kernels[:, np.searchsorted(self.targets, target)])
        # Neither a further candidate nor a row that lacks a trait may change what the target is like.
        given = self._standardised(pairs[self.reference(pairs)])[:, self._traits]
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
            kernels.append(_fill(kernel, seen))
        resources = self.evidence.resources
        within = np.clip(resources, resources[seen].min(), resources[seen].max())  # smaller is like the smallest
        return np.stack([*kernels, np.exp(-0.5 * ((within[:, None] - resources[seen]) / RESOURCE_WIDTH) ** 2)])


def _fill(kernel: Floats, seen: Numbers) -> Floats:
    """Treat an unknown language as the mean of the seen ones that are known. That keeps a kernel a kernel."""
    known = ~np.isnan(kernel[seen].diagonal())
    if not known.any():
        return np.zeros_like(kernel)
    kernel = np.where(known, kernel, kernel[:, known].mean(axis=1, keepdims=True))
    return np.where(np.isnan(kernel), kernel[seen[known]].mean(axis=0), kernel)
