"""Check `glotlab probe` against published scores that the ranker has not learned from.

python benchmarks/probe.py FOLDER [--task pos|ner] [--study TEXT]

FOLDER has a tagged file for each language, named by its code. A file with the words of a full sample is also a source.
Each study that fine-tuned XLM-R is held out of the ranker in turn, and its scores are the truth. The probes, and their
fusion with the advice, are those of `glotlab probe`. Intervals are 95%, from resampling the targets.
"""

import argparse
import itertools
import time
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import glotlab
from glotlab.api.probe import HUB_NAMES, SAMPLE_WORDS
from glotlab.errors import exit_on_bad_input
from glotlab.languages.names import resolve
from glotlab.pipeline.score_downloads import fetch_scores
from glotlab.pipeline.word_vectors import CachedEncoder
from glotlab.ranking.probe import FEWEST_SENTENCES, draw_sample, fit_probe, fused_order, score_probe
from glotlab.ranking.tasks import TASKS, PublishedTable
from glotlab.text.tagged import read_tagged
from glotlab.transfer.measures import Bootstrap, percentile_interval, target_quality

FEWEST_SOURCES = 5
SIZES = {"": None, ", 50 sentences": FEWEST_SENTENCES}  # how much of the target's sample a probe is scored on


def probe_scores(files: Mapping[str, Path], task: str) -> pd.DataFrame:
    """A row for each pair, with a column for each of SIZES. The CPU time omits what is in the cache."""
    start = time.process_time()
    samples = {code: draw_sample(read_tagged(file, task), SAMPLE_WORDS) for code, file in files.items()}
    encoded = CachedEncoder(HUB_NAMES["xlmr"]).encode([[one.words for one in own] for own in samples.values()])
    vectors = {code: found.vectors for code, found in zip(samples, encoded, strict=True)}
    probes = {code: fit_probe(samples[code], own) for code, own in vectors.items() if len(own) >= SAMPLE_WORDS}
    print(f"{(time.process_time() - start) / len(files):.1f} s of CPU a language, for {len(files)} languages")

    def score(source: str, target: str, sentences: int | None) -> float:
        sample = samples[target][:sentences]
        return score_probe(probes[source], sample, vectors[target][: sum(len(one.words) for one in sample)], task).score

    rows = [(*pair, *(score(*pair, count) for count in SIZES.values())) for pair in itertools.product(probes, samples)]
    return pd.DataFrame(rows, columns=["source", "target", *(f"probe{size}" for size in SIZES)])


def qualities(task: str, table: PublishedTable, probes: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """For each way of ranking, the measures of each target, with all the tables of this one's study held out."""
    pairs = fetch_scores(replace(TASKS[task], tables=(table,))).merge(probes)
    others = tuple(other for other in TASKS[task].tables if other.publication != table.publication)
    by_target = []
    with patch.dict(TASKS, {task: replace(TASKS[task], tables=others)}), warnings.catch_warnings(action="ignore"):
        for target, own in pairs.groupby("target"):
            if len(own) >= FEWEST_SOURCES:
                order = glotlab.rank(str(target), task=task, encoder="xlmr", only=list(own["source"]), top=None)
                places = pd.Index(order["code"]).get_indexer(pd.Index(own["source"])).astype(float)
                fused = {f"fused{size}": fused_order(own[f"probe{size}"].to_numpy(), places) for size in SIZES}
                by_target.append(own.assign(advice=-places, **{way: -np.argsort(one) for way, one in fused.items()}))
    if not by_target:
        print(f"\n{table.origin}: no target has {FEWEST_SOURCES} sources among the files")
        return {}
    rows = pd.concat(by_target)
    print(f"\n{table.origin}: {rows['target'].nunique()} targets, {rows['source'].nunique()} sources")
    ways = ["advice", *(way + size for size in SIZES for way in ("probe", "fused"))]
    return {way: target_quality(rows.assign(predicted=rows[way])) for way in ways}


def mean_and_interval(values: "pd.Series[float]") -> str:
    return "{:.3f} ({:.3f} to {:.3f})".format(*percentile_interval(Bootstrap(2000, 0).mean(values)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--task", choices=["pos", "ner"], default="pos")
    parser.add_argument("--study", default="", help="hold out only the tables that have this text in their name")
    given = parser.parse_args()
    files = [file for file in sorted(given.folder.iterdir()) if {".conllu", ".txt"} & set(file.suffixes)]
    by_code = {resolve(file.name.partition(".")[0]).language.code: file for file in files}
    probes = probe_scores(by_code, given.task)
    for table in TASKS[given.task].tables:
        if table.encoder == "xlmr" and given.study in table.origin and (found := qualities(given.task, table, probes)):
            found |= {f"fused − advice{size}": found[f"fused{size}"] - found["advice"] for size in SIZES}
            print(pd.DataFrame({way: own.apply(mean_and_interval) for way, own in found.items()}).T.to_string())


if __name__ == "__main__":
    with exit_on_bad_input(), threadpool_limits(1):
        main()
