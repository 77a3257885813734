"""Other readings of the paper's method, for the figures that differ from the paper's. Each result is a pooled ρ.

    python benchmarks/readings.py FOLDER

FOLDER has grambank/ and wals/ as CLDF. The differences in plots/transfer_comparison.csv have these causes:

- The paper codes an unknown family or genus as all zeros, which is our `blank_metadata`.
- We do not know the paper's columns for the metadata ridges. Ours give its figures for script and articles exactly, but
  no reading gives its figure for all together.
- Leaving k languages out, and leaving both unseen, depend on a random partition. Ours are means of five, and one
  partition moves ρ by about as much as we differ.
- The distance baselines leave room: lang2vec as one cosine or three, and URIEL after or before imputation. The study
  uses the closer reading of each, and this script prints the other.
- The paper's Mantel r for typology is that of Grambank's features alone.
- With a script held out, the macro mean is above LOLO only through the scripts of one language, and not when weighted
  by pairs. The Arabic script is a single fold, which varies with the seed.
- The paper holds out WALS's families, which leave Pashto in training while Indo-European is hidden.
- The paper's ± for shuffled WALS may be a standard error, where ours is a standard deviation.
- Under noise on the scores we keep the forest's seed fixed. This script also gives each draw its own.
- We average a feature's importance over all shuffles, and the paper samples some. That changes which 100 features are
  kept, but does not explain the paper's dip at 100.
"""

import argparse
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from forest import forest, paper_study, timed
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import cosine_distances
from threadpoolctl import threadpool_limits

from glotlab.arrays import Floats
from glotlab.errors import exit_on_bad_input
from glotlab.languages.distances import ATTESTED, lang2vec_table, uriel_distances
from glotlab.seeds import stream
from glotlab.transfer.config import PAPERS_FOREST
from glotlab.transfer.estimators import standardised_ridge
from glotlab.transfer.evaluation import Evaluation
from glotlab.transfer.experiments.controls import with_noise
from glotlab.transfer.experiments.selection import feature_ranks
from glotlab.transfer.features import ends, feature_of_column
from glotlab.transfer.protocols import LeaveGroupsOut
from glotlab.transfer.transfer_study import TransferStudy

PARTS = {"syntactic": "S_", "phonological": "P_", "inventory": "INV_"}


def ridge_on(study: TransferStudy, distances: Iterable[Floats]) -> Evaluation:
    source, target = ends(study.pairs, study.languages.index)
    return Evaluation(study.pairs, np.column_stack([one[source, target] for one in distances]), standardised_ridge())


def attested_distances(study: TransferStudy) -> dict[str, Floats]:
    """URIEL's four distances by features, from the vectors before imputation. A gap gets these languages' mean."""
    codes, features, values = lang2vec_table(ATTESTED)
    vectors = np.ma.masked_less(values[codes.get_indexer(study.languages.set_index("iso639_3").index)], 0)
    filled = np.where(vectors.mask, vectors.mean(axis=0).filled(0), vectors.data)
    return {
        name: cosine_distances(filled[:, np.char.startswith(features, prefix)])
        for name, prefix in (PARTS | {"featural": ""}).items()
    }


def top_100_by_one_shuffle(study: TransferStudy, draw: int) -> Evaluation:
    """The global ranking, with each feature's importance taken from one shuffle of each fold's test pairs."""
    tuned, feature_of, random = forest(study, "typology"), feature_of_column(study.features), stream("shuffle", draw)
    design, scores = np.asarray(tuned.design, float), study.pairs["score"].to_numpy()
    importance = np.zeros(study.features.shape[1])
    for train, test in tuned.folds():
        ridge = Ridge(alpha=1.0).fit(design[train], scores[train])
        parts = np.zeros((len(importance), len(test)))  # each feature's part of the predictions
        np.add.at(parts, feature_of, (design[test] * ridge.coef_).T)
        errors = scores[test] - ridge.predict(design[test])
        importance += ((errors + parts - random.permuted(parts, axis=1)) ** 2).mean(axis=1)
    return replace(tuned, design=np.asarray(tuned.design)[:, (feature_ranks(importance) < 100)[feature_of]])


def readings(study: TransferStudy) -> Iterator[tuple[str, list[Evaluation]]]:
    uriel, seeds = uriel_distances(study.languages), range(PAPERS_FOREST.seed, PAPERS_FOREST.seed + 10)
    yield "lang2vec as three cosines", [ridge_on(study, [uriel[name] for name in PARTS])]
    yield "URIEL before imputation", [ridge_on(study, (uriel | attested_distances(study)).values())]
    arabic = LeaveGroupsOut((tuple(study.languages.query("script == 'Arab'").index),))
    forests = [forest(study, "typology", seed=seed) for seed in seeds]
    yield "Arabic script out, ten seeds", [replace(one, protocol=arabic) for one in forests]
    yield "the same on scikit-learn, seed 42", [replace(forest(study, "typology", engine="sklearn"), protocol=arabic)]
    yield "noise, with a seed for each draw", [with_noise(study, one, draw) for draw, one in enumerate(forests)]
    yield "top 100, by one shuffle a fold", [top_100_by_one_shuffle(study, draw) for draw in range(6)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder")
    for name, evaluations in readings(paper_study(parser.parse_args().folder)):
        rho = np.array([timed(evaluation)[1] for evaluation in evaluations])
        spread = f" ± {rho.std(ddof=1):.3f}, from {rho.min():.3f} to {rho.max():.3f}" if len(rho) > 1 else ""
        print(f"{name:34} {rho.mean():.3f}{spread}", flush=True)


if __name__ == "__main__":
    with exit_on_bad_input(), threadpool_limits(1):
        main()
