"""One LOLO of the paper's tuned forest on each engine: CPU time on one core, and pooled ρ.

    python benchmarks/forest.py [--data FOLDER] [--features typology|grambank] [--seeds N] [--alone] [--json]

FOLDER has grambank/ and wals/ as CLDF, and defaults to GLOTLAB_TEST_DATA. Without one, the design is that of the
packaged Grambank. Times are means over the seeds. Compiling, or loading the compiled code, is timed apart.
--alone leaves out scikit-learn, and gives the time that ours takes to prepare the folds, and on shuffled scores.
"""

import argparse
import json
import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from glotlab.errors import exit_on_bad_input
from glotlab.languages.typology import packaged_grambank, read_cldf
from glotlab.scores.matrix import PAPERS_COVERAGE, atlas_languages, atlas_table, study_scores
from glotlab.transfer.config import PAPERS_FOREST, FeaturesConfig
from glotlab.transfer.evaluation import Evaluation
from glotlab.transfer.experiments.controls import shuffled_scores
from glotlab.transfer.features import feature_table, select_languages
from glotlab.transfer.measures import accuracy
from glotlab.transfer.transfer_study import TransferStudy


def paper_study(data: str | None) -> TransferStudy:
    if data:
        databases = {name: read_cldf(Path(data, name), name) for name in ("grambank", "wals")}
    else:
        databases = {"grambank": packaged_grambank()}
    scores = study_scores(atlas_table(orientation="paper"), "paper")
    languages = select_languages(atlas_languages(), scores, databases, FeaturesConfig(PAPERS_COVERAGE))
    features = feature_table(languages, databases)
    return TransferStudy(languages.loc[features.index], features, scores, PAPERS_COVERAGE, PAPERS_FOREST)


def forest(study: TransferStudy, name: str, **changes: Any) -> Evaluation:
    study = replace(study, config=replace(PAPERS_FOREST, **changes))
    return study.forest(study.feature_sets.get(name, study.features))


def timed(evaluation: Evaluation) -> tuple[float, float]:
    """CPU seconds to fit and predict all the folds, and ρ."""
    with ThreadPoolExecutor(1) as executor:
        started = time.process_time()
        predicted = evaluation.submit(executor).result()
        seconds = time.process_time() - started
    tests = evaluation.tests().assign(predicted=predicted)
    return seconds, accuracy(tests, tests["pooled"])["rho"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", default=os.environ.get("GLOTLAB_TEST_DATA"))
    parser.add_argument("--features", choices=["typology", "grambank"], default="typology")
    parser.add_argument("--seeds", type=int, choices=range(1, 101), default=1, metavar="N")
    parser.add_argument("--alone", action="store_true")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()

    study, name = paper_study(options.data), options.features
    result = {
        "features": study.feature_sets.get(name, study.features).shape[1],
        "warm_up_seconds": timed(forest(study, name, trees=1))[0],
    }
    seeds = range(PAPERS_FOREST.seed, PAPERS_FOREST.seed + options.seeds)
    for prefix, engine in [("", "pairs")] if options.alone else [("", "pairs"), ("baseline_", "sklearn")]:
        seconds, rho = zip(*(timed(forest(study, name, engine=engine, seed=seed)) for seed in seeds), strict=True)
        result |= {f"{prefix}seconds": statistics.mean(seconds), f"{prefix}rho": statistics.mean(rho)}
        if options.seeds > 1:
            result[f"{prefix}rho_sd"] = statistics.stdev(rho)
    if options.alone:
        result["one_tree_seconds"] = timed(forest(study, name, trees=1))[0]  # nearly all of it is preparation
        result["shuffled_seconds"] = timed(shuffled_scores(study, forest(study, name), 0))[0]
    else:
        result["speedup"] = result["baseline_seconds"] / result["seconds"]
    print(json.dumps(result) if options.json else "\n".join(f"{name:18} {x:.4g}" for name, x in result.items()))


if __name__ == "__main__":
    with exit_on_bad_input(), threadpool_limits(1):
        main()
