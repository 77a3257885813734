"""Read the finished word-order study, for its figures and for its chapter of the report."""

import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from glotlab.order.curves import word_curves
from glotlab.pipeline import paths
from glotlab.pipeline.files import read_json, read_sentences, read_table, sha256
from glotlab.pipeline.learners import read_learners
from glotlab.pipeline.params import default, languages, section
from glotlab.pipeline.report.figures import read_names, read_pictures
from glotlab.pipeline.results import ORDER, read_findings, read_results
from glotlab.report.order.chapter import order_chapter
from glotlab.report.order.example import example
from glotlab.report.order.run import OrderRun
from glotlab.report.page import Chapter
from glotlab.text.corpus import CorpusConfig

RESOURCES = Path("src/glotlab/resources")
SAMPLE = RESOURCES / "europarl-sample"
MANIFESTS = {paths.EUROPARL: RESOURCES / "europarl-v8.tsv", paths.EBIBLE: RESOURCES / "ebible.tsv"}


def read_order() -> OrderRun:
    settings, headline = read_learners(), section("analysis.learner", str)
    found = read_results(ORDER, without=["analysis"])  # The analysis has a folder for each learner inside its own.
    found["agreement"] = read_findings(paths.ANALYSIS / "learners")
    found["competence"] = read_findings(paths.ANALYSIS / "competence")
    losses = word_curves(pd.concat(read_table(paths.losses(name)) for name in languages()))
    return OrderRun(
        learners={name: read_findings(paths.ANALYSIS / name) for name in dict.fromkeys([headline, *settings])},
        settings=settings,
        found=found,
        splits=pd.DataFrame([read_json(paths.counts(name))["kept"] for name in languages()], list(languages())),
        coverage=read_table(paths.COVERAGE),
        losses=losses[losses["vocab_asked"] == section("tokenizer.vocab_size", int)].reset_index(drop=True),
        alternative=section("analysis.alternative", str),
        names=read_names(languages(), section("corpus", CorpusConfig).language_of),
    )


def read_order_chapter() -> Chapter:
    run, public = read_order(), _public_languages()
    seed = section(f"grid.{section('analysis.learner', str)}.seeds", list[int])[0]
    first = (public or languages())[0]
    sentences = read_sentences(paths.split(first, "test")) if public else []
    shown = example(first, sentences, run.headline.tables["curves"], seed)
    is_europarl = Path(section("corpus.path", str)) in (SAMPLE, paths.EUROPARL)
    own_files = section("corpus.files", dict[str, str])
    own_text = [name for name in languages() if name in own_files or not is_europarl]
    inputs = [paths.split(name, split) for name in languages() for split in ("train", "validation", "test")]
    covariates = run.found["covariates"].tables.get("languages", pd.DataFrame())
    has_grambank = any(re.fullmatch(r"GB\d+", name) for name in covariates.columns)
    return replace(
        order_chapter(run, shown, own_text),
        pictures=read_pictures(ORDER),
        hashes={path.as_posix(): sha256(path) for path in inputs},
        credits={"order": True, "europarl": len(own_text) < len(languages()), "grambank": has_grambank},
    )


def _public_languages() -> list[str]:
    """The languages whose text glotlab ships or downloads. The report is made to be shared, so it quotes no other."""
    corpus, manifest = section("corpus", CorpusConfig), Path(section("download.manifest", str))
    names = [name for name in languages() if name not in corpus.files]
    if Path(corpus.path) == SAMPLE:
        return [name for name in names if name in default("languages", list[str])]
    return names if MANIFESTS.get(Path(corpus.path)) == manifest else []
