"""The time and peak memory of `glotlab rank`, from start to exit, and of the model on all folds of `evaluate`.

python benchmarks/rank_cost.py [--tasks]

The tables are full, of random scores, among the languages with the largest Wikipedias. --tasks also times each task
with a warm cache, and so fetches its tables first.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from threadpoolctl import threadpool_limits

from glotlab.languages.catalogue import load_catalogue
from glotlab.languages.names import Language, resolve
from glotlab.ranking.score_model import ScoreModel
from glotlab.ranking.tasks import TASK_NAMES
from glotlab.seeds import stream
from glotlab.transfer.evidence import Evidence

SHAPES = [(65, 105), (200, 200), (33, 800), (100, 1000), (1000, 100), (400, 1000), (900, 900)]


def run(title: str, *arguments: str | Path) -> None:
    started = time.perf_counter()
    command = [Path(sys.executable).with_name("glotlab"), "rank", *arguments]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        said = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    seconds = f"{usage.ru_utime + usage.ru_stime:5.1f} s of CPU, {time.perf_counter() - started:5.1f} s in all"
    print(f"{title:32} {seconds}, {peak:.2f} GB", said.splitlines()[-1] if status else "", flush=True)


def full_table(languages: list[Language], sources: int, targets: int) -> pd.DataFrame:
    ends = ([language.code for language in languages[:count]] for count in (sources, targets))
    pairs = pd.MultiIndex.from_product(list(ends), names=["source", "target"]).to_frame(index=False)
    pairs = pairs[pairs["source"] != pairs["target"]]
    return pairs.assign(score=stream("cost").normal(50, 10, len(pairs)).round(2))


def time_folds(languages: list[Language], sources: int, targets: int) -> None:
    pairs = full_table(languages, sources, targets)
    evidence, started = Evidence({one.code: one for one in languages[:targets]}), time.process_time()
    for code, test in pairs.groupby("target"):
        ScoreModel(evidence, pairs[(pairs["source"] != code) & (pairs["target"] != code)]).predict(test)
    print(f"the model on the {targets} folds of {sources} × {targets}: {time.process_time() - started:.1f} s of CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tasks", action="store_true")
    for task in TASK_NAMES if parser.parse_args().tasks else TASK_NAMES[:1]:
        run(f"--task {task}, first run", "Faroese", "--task", task)
        run(f"--task {task}, warm", "Faroese", "--task", task)

    known = [resolve(code).language for code in load_catalogue()["languages"]]
    known = [language for language in known if language.iso639_3 and language.latitude is not None]
    target, *languages = sorted(known, key=lambda language: -(language.wikipedia_articles or 0))
    with TemporaryDirectory() as folder:
        for sources, targets in SHAPES:
            full_table(languages, sources, targets).to_csv(path := Path(folder, "scores.csv"), index=False)
            run(f"{sources:,} sources × {targets:,} targets", target.code, "--matrix", path)
    with threadpool_limits(1):
        time_folds(languages, *SHAPES[0])


if __name__ == "__main__":
    main()
