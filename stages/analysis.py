"""Curves, tests and PLS over all languages."""

import sys

import pandas as pd

from glotlab.errors import InputError
from glotlab.order.analysis import AnalysisConfig, analyse
from glotlab.order.curves import is_whole
from glotlab.order.variants import GridConfig
from glotlab.run.files import read_json, read_table, write_json, write_metrics, write_table
from glotlab.run.params import languages, section


def main() -> None:
    variants = section("permutations", GridConfig).variants()
    test_size = section("corpus.split.test", int)
    sentences = []
    for language in languages():
        sentences.append(read_table(path := f"data/sentences/{language}.csv"))
        if not is_whole(sentences[-1], language, variants, test_size):
            raise InputError(f"{path} is incomplete or from other parameters. Run `dvc repro surprisal@{language}`")
    measures = pd.DataFrame([read_json(f"data/vocabulary/{language}.json") for language in languages()])

    result = analyse(sentences, measures.set_axis(list(languages())), section("analysis", AnalysisConfig))
    for name, table in result.tables.items():
        write_table(f"data/analysis/{name}.csv", table)
    write_json("data/analysis/skipped.json", result.skipped)
    write_metrics("metrics/order.json", result.metrics)
    for part, reason in result.skipped.items():
        print(f"warning: skipped {part}: {reason}", file=sys.stderr)
