"""Curves, tests and PLS over all languages, for each learner; then the further experiments."""

from glotlab.order.analysis import HEADLINE, AnalysisConfig, analyse_learners
from glotlab.order.grid import Grid
from glotlab.pipeline import paths
from glotlab.pipeline.analysis import read_coverage, read_labels, read_points, write_experiments, write_texts
from glotlab.pipeline.executors import RunConfig, workers
from glotlab.pipeline.files import write_metrics, write_table
from glotlab.pipeline.params import languages, section
from glotlab.pipeline.results import write_findings


def main() -> None:
    config, vocab_size = section("analysis", AnalysisConfig), section("tokenizer.vocab_size", int)
    with workers(section("run", RunConfig), "Analysing", fork=True) as pool:
        points, competence = read_points(languages(), config, vocab_size, read_labels(), pool)
        found = analyse_learners(points, section("grid", Grid), config, pool)
    write_texts(points.labels)
    write_table(paths.POINTS, points.table)
    write_table(paths.COVERAGE, read_coverage(languages()))
    for name, findings in found.items():
        write_findings(paths.ANALYSIS / name, findings)
    write_findings(paths.COMPETENCE, competence)
    metrics = found[config.learner].metrics | found["learners"].metrics | competence.metrics
    write_metrics(paths.ANALYSIS / "metrics.json", metrics)
    headline = write_experiments(points) | {name: metrics[name] for name in (*HEADLINE, *competence.metrics)}
    write_metrics(paths.headline_metrics("order"), headline)
