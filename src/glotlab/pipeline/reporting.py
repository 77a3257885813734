"""Read the finished word-order study, for its figures and for its chapter of the report."""

import re
import sys
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar

import pandas as pd

from glotlab.order.curves import word_curves
from glotlab.pipeline import paths
from glotlab.pipeline.executors import RunConfig, workers
from glotlab.pipeline.files import read_json, read_sentences, read_table, require_file, sha256, write, write_json
from glotlab.pipeline.inputs import read_learners
from glotlab.pipeline.params import default, languages, section
from glotlab.pipeline.results import ORDER, TRANSFER, StudyFolders, read_findings, read_results
from glotlab.report.display_names import Names, can_draw, drawable_names, language_names
from glotlab.report.order_chapter import example_sentence, order_chapter
from glotlab.report.order_run import OrderRun
from glotlab.report.page import Chapter, Picture
from glotlab.report.png import small_png
from glotlab.report.style import render
from glotlab.report.topic import Topic
from glotlab.report.transfer_chapter import transfer_chapter
from glotlab.report.transfer_run import Scope, TransferRun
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
    shown = example_sentence(first, sentences, run.headline.tables["curves"], seed)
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


UDHR = Path("src/glotlab/resources/udhr")


def read_transfer(without: Collection[str] = ()) -> TransferRun:
    found, orientation = read_results(TRANSFER, without), read_table(paths.SCORES)["orientation"].iloc[0]
    pairs = found["lolo"].tables["predictions"]
    names = read_names(sorted({*pairs["source"], *pairs["target"]}))
    return TransferRun(found, Scope(orientation, features=len(found["selection"].tables["importance"])), names)


def read_transfer_chapter() -> Chapter:
    run, text = read_transfer(), section("distances.text", str)
    hashes = {path.as_posix(): sha256(path) for path in (paths.SCORES, paths.FEATURES, paths.DISTANCES)}
    credits = {
        "transfer": True,
        "grambank": True,
        "atlas": run.scope.is_atlas,
        "wals": "sources" in run.found["tuning"].tables,
        "udhr": text == "folder" and Path(section("distances.folder", str)) == UDHR,
        "wikipedia": text == "wikipedia",
    }
    chapter = transfer_chapter(run, section("forest.trees", int), section("lolo.resamples", int))
    return replace(chapter, pictures=read_pictures(TRANSFER), hashes=hashes, credits=credits)


CAPTIONS = "captions.json"


class Drawable(Protocol):
    @property
    def names(self) -> Names: ...

    def for_figures(self) -> Self: ...


Run = TypeVar("Run", bound=Drawable)


def write_figures(study: StudyFolders, topics: Sequence[Topic[Run]], run: Run) -> None:
    """Write each figure three times: as a PNG that stands alone, as a PDF for a paper, and as a PNG for the page."""
    for folder in _folders(study):  # DVC empties them too, but a stage may be run by hand.
        for old in *folder.glob("*.png"), *folder.glob("*.pdf"):
            old.unlink()
    _warn_of_missing_fonts(run.names)
    with workers(section("run", RunConfig), "Figures", fork=True) as pool:
        tasks = [pool.submit(_write_topic, study, topic, run) for topic in topics if topic.figures]
        captions = {name: caption for task in tasks for name, caption in task.result().items()}
    write_json(paths.page_figures(study.name) / CAPTIONS, captions)


def read_names(codes: Iterable[str], language_of: Callable[[str], str] = str) -> dict[str, str]:
    return language_names(codes, section("report.names", dict[str, str]), language_of)


def _warn_of_missing_fonts(names: Names) -> None:
    for code, drawn in drawable_names(names).items():
        if not can_draw(names[code]):
            fix = "Install a font for its script, or give another name in report.names"
            print(f"warning: no font has the letters of {names[code]}, so figures say {drawn}. {fix}", file=sys.stderr)


def read_pictures(study: StudyFolders) -> dict[str, Picture]:
    folder = paths.page_figures(study.name)
    return {
        name: Picture(**caption, png=require_file(folder / f"{name}.png").read_bytes())
        for name, caption in read_json(folder / CAPTIONS).items()
    }


def _folders(study: StudyFolders) -> tuple[Path, Path, Path]:
    """PDFs have a folder of their own, since `dvc plots show` would try to show them."""
    return paths.PLOTS / study.figures, paths.PLOTS / "pdf" / study.figures, paths.page_figures(study.name)


def _write_topic(study: StudyFolders, topic: Topic[Run], run: Run) -> dict[str, dict[str, Any]]:
    (pngs, pdfs, for_page), captions = _folders(study), {}
    for name, drawing in topic.figures(run.for_figures()) if topic.figures else ():
        write(pngs / f"{name}.png", render(drawing))
        write(pdf := pdfs / f"{name}.pdf", render(drawing, "pdf"))
        write(for_page / f"{name}.png", small_png(drawing.pixels, {}))
        height, width, _ = drawing.pixels.shape
        texts = {"topic": topic.key, "title": drawing.title, "note": drawing.note}
        captions[name] = texts | {"pdf": pdf.relative_to(paths.PLOTS).as_posix(), "size": [width, height]}
    return captions
