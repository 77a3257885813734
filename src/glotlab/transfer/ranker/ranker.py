"""Order the sources for a target: an ensemble of Gaussian processes, weighted by how well each ranks held out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from glotlab.arrays import Floats
from glotlab.seeds import stream
from glotlab.transfer.evidence.registry import Evidence
from glotlab.transfer.measures.quality import DECIMALS, ndcg, ranks, relevance
from glotlab.transfer.ranker.design import Design, Variances
from glotlab.transfer.ranker.gaussian_process import rows_by_number, solve

RESAMPLES = 500


# A *standing* says how a source compares with the others of its target, in ways that stress the top more or less.
STANDINGS: dict[str, Callable[[Floats], Floats]] = {
    "score": lambda scores: scores,
    "log_rank": lambda scores: -np.log(ranks(scores)),
    "gain": lambda scores: 2.0 ** relevance(scores),
}


class Prior(NamedTuple):
    """The variances of a source's affinity, for all targets alike and for some more than others, and of the noise."""

    general: float
    specific: float
    noise: float


@dataclass(frozen=True)
class Method:
    """The candidates are every standing under every prior. Other values than the defaults are for comparisons."""

    standings: tuple[str, ...] = tuple(STANDINGS)
    priors: tuple[Prior, ...] = (Prior(0.1, 0.3, 0.4), Prior(0.2, 1.0, 1.5))  # the second trusts the columns less
    variances: Variances = field(default_factory=Variances)
    selection: Literal["resampled", "best", "equal"] = "resampled"
    level_forest: bool = True


DEFAULT = Method()


class Ranker:
    """Gives each source a *merit* for a target. Only differences within one target mean anything."""

    def __init__(self, evidence: Evidence, pairs: pd.DataFrame, pair_features: Sequence[str], method: Method) -> None:
        self.design = design = Design(evidence, pairs, pair_features, method.variances)
        source, target = evidence.ends(pairs)
        source, target = np.searchsorted(design.sources, source), np.searchsorted(design.targets, target)
        scores, self.by_target = pairs["score"].to_numpy(float), rows_by_number(target)
        standings = np.empty((len(pairs), len(method.standings)))
        for rows in self.by_target:
            standings[rows] = np.column_stack(
                [standardised(STANDINGS[name](scores[rows])) for name in method.standings]
            )

        columns, self.likeness = design.columns(pairs), design.kernels.mean(axis=0)
        solutions = [
            solve(source, target, columns, standings, prior.general + prior.specific * self.likeness, prior.noise)
            for prior in method.priors
        ]
        weights, duals, held_out, shared = (np.concatenate(part, axis=-1) for part in zip(*solutions, strict=True))
        qualities = [
            ndcg(scores[rows], held_out[rows].round(DECIMALS))
            for rows in self.by_target
            if np.ptp(scores[rows]) > 0 and len(self.by_target) > 1
        ]
        self.shares = select(np.reshape(qualities, (-1, held_out.shape[1])), method.selection)

        # The candidates are linear in the same columns and kernel, so their ensemble is one more such model.
        general, specific, _ = np.repeat(method.priors, len(method.standings), axis=0).T
        self.weights = weights @ self.shares
        self.general = duals.sum(axis=1) @ (self.shares * general)  # [sources]
        self.specific = duals @ (self.shares * specific)  # [sources, targets]
        self.held_out, self.held_out_shared = held_out @ self.shares, shared @ self.shares  # [pairs]

    def merits(self, pairs: pd.DataFrame) -> Floats:
        """For pairs that share one target."""
        affinities = self.general + self.specific @ self.design.kernels_of(pairs).mean(axis=0)
        return np.asarray(self.design.columns(pairs) @ self.weights + self.of_sources(pairs, affinities))

    def of_sources(self, pairs: pd.DataFrame, values: Floats) -> Floats:
        """Take values by training source to the rows of `pairs`. A new source has zeros."""
        rows = pd.Index(self.design.sources).get_indexer(pd.Index(self.design.evidence.ends(pairs)[0]))
        return np.concatenate([values, np.zeros_like(values[:1])])[rows]


def select(qualities: Floats, selection: str) -> Floats:
    """Each candidate's share, from its held-out quality as [targets, candidates].

    A few dozen targets crown a winner largely by chance. So a share is how often the candidate wins when the
    targets are reweighted at random (the Bayesian bootstrap): a clear winner takes all, and near equals are mixed.
    """
    targets, candidates = qualities.shape
    if selection == "equal" or not targets:
        return np.full(candidates, 1 / candidates)
    draws = np.ones((1, targets)) if selection == "best" else stream("selection").exponential(size=(RESAMPLES, targets))
    totals = draws @ qualities
    wins = totals >= totals.max(axis=1, keepdims=True) - 1e-9
    return np.asarray((wins / wins.sum(axis=1, keepdims=True)).mean(axis=0))


def standardised(values: Floats) -> Floats:
    return (values - values.mean()) / values.std() if np.ptp(values) > 0 else np.zeros(len(values))
