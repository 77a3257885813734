"""What `glotlab evaluate` costs on a full table of made-up scores between real languages.

python benchmarks/evaluate.py [--sources 65 --targets 105]    the whole command, in a process of its own
python benchmarks/evaluate.py --folds 5                       the time and the memory of each model
"""

import argparse
import itertools
import resource
import subprocess
import sys
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from threadpoolctl import threadpool_limits

from glotlab.arrays import Numbers
from glotlab.languages.catalogue import load_catalogue
from glotlab.languages.names import resolve
from glotlab.ranking.baselines import fusion
from glotlab.ranking.cross_validation import compared_models
from glotlab.seeds import stream
from glotlab.transfer.evaluation import Evaluation
from glotlab.transfer.evidence import Evidence


def made_up_table(sources: int, targets: int) -> tuple[Evidence, pd.DataFrame]:
    """The languages are those with the largest Wikipedias. A score is a level for each end, similarity and noise."""
    known = [resolve(code).language for code in load_catalogue()["languages"]]
    largest = sorted(known, key=lambda language: -(language.wikipedia_articles or 0))[: max(sources, targets)]
    evidence, random = Evidence({language.code: language for language in largest}), stream("evaluate benchmark")
    codes = [language.code for language in largest]
    ends = [(one, other) for one, other in itertools.product(codes[:sources], codes[:targets]) if one != other]
    pairs = pd.DataFrame(ends, columns=["source", "target"])
    (source, target), levels = evidence.ends(pairs), random.normal(size=(2, len(codes)))
    scores = 40 + 4 * levels[0, source] + 12 * levels[1, target] + 30 * fusion(evidence, pairs)
    return evidence, pairs.assign(score=(scores + random.normal(0, 3, len(pairs))).round(2))


def time_command(pairs: pd.DataFrame) -> None:
    with TemporaryDirectory() as folder:
        pairs.to_csv(file := Path(folder, "scores.csv"), index=False)
        subprocess.run([Path(sys.executable).with_name("glotlab"), "evaluate", file], check=True, capture_output=True)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{len(pairs):,} pairs: {usage.ru_utime + usage.ru_stime:.1f} CPU seconds, {peak / 1e9:.2f} GB")


def run_fold(evaluation: Evaluation, train: Numbers, test: Numbers) -> float:
    started, design = time.process_time(), evaluation.design
    clone(evaluation.model).fit(design.take(train, axis=0), evaluation.scores[train]).predict(design.take(test, axis=0))
    return time.process_time() - started


def time_models(evidence: Evidence, pairs: pd.DataFrame, folds: int, with_scikit_learn: bool) -> None:
    """Print each model's cost for one pair in one fold. Memory counts what Python and NumPy allocate."""
    models = compared_models(evidence, pairs)
    if with_scikit_learn:
        models["scikit-learn's forest"] = replace(
            models["paper_forest"], model=RandomForestRegressor(**models["paper_forest"].model.get_params())
        )
    print(f"{'for each pair in one fold':<26}  microseconds  kilobytes")
    for name, evaluation in models.items():
        first, second, *timed = itertools.islice((fold for fold in evaluation.folds() if len(fold[1])), folds + 2)
        run_fold(evaluation, *first)  # This one loads the compiled code.
        tracemalloc.start()
        run_fold(evaluation, *second)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        seconds = np.mean([run_fold(evaluation, *fold) for fold in timed])
        print(f"{name:<26}  {1e6 * seconds / len(pairs):12.1f}  {peak / 1e3 / len(pairs):9.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sources", type=int, default=65)
    parser.add_argument("--targets", type=int, default=105)
    parser.add_argument("--folds", type=int, help="time this many folds of each model, and not the command")
    parser.add_argument("--scikit-learn", action="store_true", help="with --folds, time its forest too, which is slow")
    options = parser.parse_args()
    evidence, pairs = made_up_table(options.sources, options.targets)
    if options.folds:
        with threadpool_limits(1):
            time_models(evidence, pairs, options.folds, options.scikit_learn)
    else:
        time_command(pairs)


if __name__ == "__main__":
    main()
