"""The candidates for the default predictor, each with its held-out NDCG@3 on one score table.

python benchmarks/rankers.py [FILE --source COL --target COL --score COL] [--rows source|target]
python benchmarks/rankers.py --languages N    the time and memory of one ranking, from a full table of random scores
"""

import argparse
import copy
import itertools
import resource
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from glotlab.errors import exit_on_bad_input
from glotlab.languages.cache import load_catalogue
from glotlab.languages.names import resolve
from glotlab.seeds import stream
from glotlab.transfer.evaluation import Evaluation, predict_held_out
from glotlab.transfer.evidence.registry import Evidence
from glotlab.transfer.measures.accuracy import rho_and_r2
from glotlab.transfer.measures.quality import target_quality
from glotlab.transfer.ranker.advice import advise
from glotlab.transfer.ranker.models import DEFAULT_NAME, KernelRanker, compared_models
from glotlab.transfer.ranker.predictor import Predictor
from glotlab.transfer.ranker.ranker import DEFAULT, STANDINGS, Method
from glotlab.transfer.tables.atlas import atlas_24
from glotlab.transfer.tables.labels import MAX_LANGUAGES
from glotlab.transfer.tables.matrix import oriented_pairs
from glotlab.transfer.tables.reading import ScoreTable, TableLayout, read_scores

METHODS: dict[str, Method] = {
    "default": DEFAULT,
    "the one best candidate": replace(DEFAULT, selection="best"),
    "equal shares": replace(DEFAULT, selection="equal"),
    **{f"{standing} alone": replace(DEFAULT, standings=(standing,)) for standing in STANDINGS},
    "no products": replace(DEFAULT, variances=DEFAULT.variances._replace(products=0)),
    "no kernel between targets": replace(DEFAULT, priors=tuple(one._replace(specific=0) for one in DEFAULT.priors)),
    "no forest for the level": replace(DEFAULT, level_forest=False),
}


def candidates(evidence: Evidence, pairs: pd.DataFrame) -> dict[str, Evaluation]:
    compared = compared_models(evidence, pairs)

    def variant(evidence: Evidence, method: Method) -> Evaluation:
        return replace(compared[DEFAULT_NAME], model=KernelRanker(evidence, (), partial(Predictor, method=method)))

    models = {name: variant(evidence, method) for name, method in METHODS.items()}
    untyped, unsized = copy.copy(evidence), copy.copy(evidence)
    untyped.similarities = {name: evidence.similarities[name] for name in ("lineage", "script", "geography")}
    unsized.resources = 0 * evidence.resources
    plain = replace(DEFAULT, level_forest=False)
    models["no typology, no level forest"] = variant(untyped, plain)
    models["no Wikipedia, no level forest"] = variant(unsized, plain)
    return models | {"paper's forest": compared["paper_forest"]}


def print_cost(count: int) -> None:
    """For a new target, after the languages with the largest Wikipedias."""
    known = [resolve(code).language for code in load_catalogue()["languages"]]
    target, *listed = sorted(known, key=lambda language: -(language.wikipedia_articles or 0))[: count + 1]
    languages = {language.code: language for language in listed}
    pairs = pd.DataFrame(itertools.permutations(languages, 2), columns=["source", "target"])
    table = ScoreTable(pairs.assign(score=stream("cost").normal(size=len(pairs))), languages, (), False, [])
    started = time.process_time()
    advise(table, target.code)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{len(pairs):,} pairs: {time.process_time() - started:.1f} CPU seconds, {peak / 1e9:.2f} GB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", nargs="?", type=Path)
    for option in "--source", "--target", "--score":
        parser.add_argument(option)
    parser.add_argument("--rows", choices=["source", "target"])
    parser.add_argument("--languages", type=int, choices=range(2, MAX_LANGUAGES + 1), metavar="N")
    given = parser.parse_args()
    if given.languages:
        print_cost(given.languages)
        return
    layout = TableLayout(given.source, given.target, given.score, given.rows, (), False)
    table = read_scores(given.file, layout) if given.file else atlas_24()
    pairs = oriented_pairs(table)
    with ThreadPoolExecutor(1) as pool:
        tables = predict_held_out(candidates(Evidence(table.languages), pairs), pool)
    held_out = {name: rows.sort_values(["target", "source"], ignore_index=True) for name, rows in tables.items()}
    mean = (held_out["default"]["predicted"] + held_out["paper's forest"]["predicted"]) / 2
    held_out["default and forest, averaged"] = held_out["default"].assign(predicted=mean)
    print(f"{'':32} NDCG@3  Spearman      R²")
    for name, rows in held_out.items():
        quality = target_quality(rows).mean()
        r2 = rho_and_r2(rows["score"].to_numpy(), rows["predicted"].to_numpy())[1]
        print(f"{name:32} {quality['ndcg3']:6.3f}  {quality['spearman']:8.3f}  {r2:6.3f}")


if __name__ == "__main__":
    with exit_on_bad_input(), threadpool_limits(1):
        main()
