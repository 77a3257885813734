"""The stage `analysis`: gather all languages' scores, measures and labels, and run the experiments on them."""

import sys
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from glotlab.errors import InputError
from glotlab.findings import Findings
from glotlab.languages.names import lookup
from glotlab.order import experiments
from glotlab.order.analysis import AnalysisConfig
from glotlab.order.competence import competence, gap_rows
from glotlab.order.curves import Points, is_whole, point_table
from glotlab.order.experiments.impossible import chosen_perturbations
from glotlab.order.freedom import MEASURES
from glotlab.order.labels import Labels
from glotlab.pipeline import paths
from glotlab.pipeline.corpora import read_corpus_size
from glotlab.pipeline.corpus_downloads import CREDIT_COLUMNS
from glotlab.pipeline.files import read_json, read_table, write_json
from glotlab.pipeline.inputs import read_models
from glotlab.pipeline.params import default, experiment_sections, languages, section
from glotlab.pipeline.results import ORDER, write_findings
from glotlab.text.corpus import CorpusConfig


def read_points(
    languages: Sequence[str], config: AnalysisConfig, vocab_size: int, labels: Labels, pool: Executor
) -> tuple[Points, Findings]:
    """Read the per-sentence tables once, and return the curves' points and the neural learners' gap to the n-gram."""
    sizes = [read_json(paths.counts(name))["kept"]["train"] for name in languages]
    if max(sizes) > 1.1 * min(sizes):
        spread = f"training splits have from {min(sizes):,} to {max(sizes):,} sentences"
        fix = f"To make them equal, set corpus.split.train to {min(sizes)}, with corpus.split.cut_train true"
        print(f"warning: {spread}, so what differs between the languages may be their size. {fix}", file=sys.stderr)
    measured = [read_json(paths.vocabulary(name)) for name in languages]
    freedom = pd.DataFrame([own.get("freedom", {}) for own in measured], list(languages), MEASURES, float)
    tables, gaps = zip(*pool.map(partial(_points_and_gaps, config), languages), strict=True)
    points = Points(
        pd.concat(tables),
        vocab_size,
        labels,
        config.alternative,
        measures=pd.DataFrame([own["measures"] for own in measured], list(languages)),
        covariates=freedom.join(pd.DataFrame(labels.covariates, dtype=float)),
        breakdown=pd.concat([read_table(paths.breakdown(name)) for name in languages], ignore_index=True),
        losses=pd.concat([read_table(paths.losses(name)) for name in languages], ignore_index=True),
    )
    return points, competence(chain.from_iterable(gaps), config.learner)


def _points_and_gaps(config: AnalysisConfig, language: str) -> tuple[pd.DataFrame, list[dict[str, Any]]]:
    scored = _read_scores(language), config.resamples, config.seed, read_corpus_size(language)
    return point_table(*scored), gap_rows(*scored)


def read_coverage(languages: Sequence[str]) -> pd.DataFrame:
    curves = {name: read_json(paths.vocabulary(name))["coverage"] for name in languages}
    return pd.concat(pd.DataFrame({"language": name, **curve}) for name, curve in curves.items())


def write_experiments(points: Points) -> dict[str, float]:
    """Run each experiment on the points as points.csv rounds them, so that anyone can repeat it from that file.

    Returns the metric of each perturbation that the user chose.
    """
    published, folders, found = replace(points, table=read_table(paths.POINTS)), {}, {}
    for name, experiment in experiment_sections(experiments).items():
        folders[name], found[name] = ORDER.folder(name).as_posix(), experiment.analyse(published)
        write_findings(folders[name], found[name])
    write_json(paths.ORDER_EXPERIMENTS / "index.json", folders)
    chosen = chosen_perturbations(found["impossible"], default("impossible.perturbations", list[str]))
    return {f"{key}_delta": found["impossible"].metrics[f"{key}_delta"] for key in chosen.values()}


def _read_scores(language: str) -> pd.DataFrame:
    sentences = read_table(path := paths.sentences(language))
    test_size = read_json(paths.counts(language))["kept"]["test"]
    if not is_whole(sentences, language, read_models(), test_size):
        raise InputError(f"{path} is incomplete or from other parameters. Run `dvc repro surprisal`")
    return sentences


def read_labels() -> Labels:
    """The user's labels, with what they ask the catalogue and Grambank to add."""
    corpus = section("corpus", CorpusConfig)
    return section("labels", Labels).completed({name: corpus.language_of(name) for name in languages()})


def write_texts(labels: Labels) -> None:
    """Write a table of each language's labels, catalogue name and translation credit, and say if texts are aligned."""
    corpus = section("corpus", CorpusConfig)
    found = [lookup(corpus.language_of(name)) if labels.catalogue else None for name in languages()]
    table = labels.table(languages()).assign(name=[one.language.name if one else "" for one in found])
    is_downloaded = Path(corpus.path) == paths.EBIBLE
    credits = read_table(paths.TRANSLATIONS) if is_downloaded else pd.DataFrame(columns=CREDIT_COLUMNS)
    table = table.join(credits.set_index("language")).reset_index()
    metrics = {"aligned": float(corpus.split.aligned), "verses": float(corpus.verses is not None)}
    if common := read_json(paths.counts(languages()[0])).get("common"):
        metrics["common_documents"] = common["documents"]
        table["common_sentences"] = [read_json(paths.counts(name))["common"]["sentences"] for name in languages()]
    write_findings(ORDER.folder("texts"), Findings(metrics, {"languages": table}))
