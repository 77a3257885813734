"""Order the sources for a target: a Gaussian process whose prior mean is an untrained fusion of the similarities.

The prior makes no difference on the large published tables. It is there for small tables, and for ATLAS. The share that
is kept of a published table was chosen by learning from one development table and testing on another.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from glotlab.arrays import Flags, Floats, Numbers
from glotlab.errors import InputError
from glotlab.transfer.evidence.registry import Evidence
from glotlab.transfer.ranker.design import MOST_IN_PRODUCTS, SOURCE_COORDINATES, Design, Variances
from glotlab.transfer.ranker.gaussian_process import projection, solve
from glotlab.transfer.ranker.grouping import rows_by_number, standardised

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
