"""Curves, tests and PLS over all languages, for each learner; then the three further experiments."""

import sys

import pandas as pd

from glotlab.errors import InputError
from glotlab.order.agreement import agreement
from glotlab.order.analysis import AnalysisConfig, analyse
from glotlab.order.curves import point_table, select, word_curves
from glotlab.order.experiments import impossible_languages, subword_against_word, vocabulary_sweep
from glotlab.order.grid import GridConfig, ImpossibleConfig, SubwordConfig, SweepConfig
from glotlab.order.labels import Labels
from glotlab.order.surprisal import is_whole
from glotlab.order.variants import LEARNERS
from glotlab.pipeline.files import read_json, read_table, write_metrics, write_table
from glotlab.pipeline.models import read_models
from glotlab.pipeline.params import languages, section
from glotlab.pipeline.results import write_findings

HEADLINE = ["delta_irregular_mean", "asymmetry_median", "asymmetry_p", "free_fixed_p", "pls_r2", "pls_loo_r2", "pls_q2"]


def read_scores(language: str) -> pd.DataFrame:
    sentences = read_table(path := f"data/sentences/{language}.csv")
    test_size = read_json(f"data/corpus/{language}/counts.json")["kept"]["test"]
    if not is_whole(sentences, language, read_models(*LEARNERS), test_size):
        raise InputError(f"{path} is incomplete or from other parameters. Run `dvc repro surprisal@{language}`")
    return sentences


def further_experiments(points: pd.DataFrame, labels: Labels, alternative: str) -> None:
    subword, sweep = section("subword", SubwordConfig), section("sweep", SweepConfig)
    impossible, size = section("impossible", ImpossibleConfig), section("tokenizer.vocab_size", int)
    write_findings("data/subword", subword_against_word(select(points, subword.learner, [size]), labels, alternative))
    write_findings(
        "data/sweep", vocabulary_sweep(select(points, sweep.learner, sweep.vocab_sizes), labels, alternative)
    )
    write_findings("data/impossible", impossible_languages(select(points, impossible.learner, [size]), impossible))


def main() -> None:
    config, labels = section("analysis", AnalysisConfig), section("labels", Labels)
    points = pd.concat([point_table(read_scores(name), config.resamples, config.seed) for name in languages()])
    write_table("data/analysis/points.csv", points)

    sizes = [read_json(f"data/corpus/{name}/counts.json")["kept"]["train"] for name in languages()]
    if max(sizes) > 1.1 * min(sizes):
        spread = f"training splits have from {min(sizes):,} to {max(sizes):,} sentences"
        print(f"warning: {spread}, so what differs between the languages may be their size", file=sys.stderr)

    vocabularies = {name: read_json(f"data/vocabulary/{name}.json") for name in languages()}
    measures = pd.DataFrame([vocabulary["measures"] for vocabulary in vocabularies.values()], list(vocabularies))
    coverage = [pd.DataFrame({"language": name, **vocabulary["coverage"]}) for name, vocabulary in vocabularies.items()]
    write_table("data/analysis/coverage.csv", pd.concat(coverage))

    curves = word_curves(points[points["vocab_asked"] == section("tokenizer.vocab_size", int)])
    for learner in LEARNERS:  # the sweep runs θ = 0 also where the curve does not ask for it
        if 0 not in section("grid", GridConfig).curve(learner).thetas:
            curves = curves[(curves["learner"] != learner) | (curves["theta"] != 0)]
    found = {str(learner): analyse(rows, measures, labels, config) for learner, rows in curves.groupby("learner")}
    found["learners"] = agreement(curves)
    for name, findings in found.items():
        write_findings(f"data/analysis/{name}", findings)
    metrics = {**found[config.learner].metrics, **found["learners"].metrics}
    write_metrics("data/analysis/metrics.json", metrics)
    write_metrics("metrics/order.json", {name: metrics[name] for name in HEADLINE})
    further_experiments(read_table("data/analysis/points.csv"), labels, config.alternative)
