"""Read a finished study back for the report, write its figures, and find what the page must credit.

This module imports no topic, so that an edit to one study's topics does not redraw the other study's figures.
"""

import re
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from glotlab.order.curves import word_curves
from glotlab.order.experiments.impossible import chosen_perturbations
from glotlab.order.learning import other_choices
from glotlab.pipeline import paths
from glotlab.pipeline.executors import RunConfig, workers
from glotlab.pipeline.files import read_json, read_table, require_file, write, write_json
from glotlab.pipeline.inputs import read_learners
from glotlab.pipeline.params import default, languages, section
from glotlab.pipeline.results import ORDER, TRANSFER, StudyFolders, read_findings, read_results
from glotlab.report.display_names import Names, can_draw, drawable_names, language_names
from glotlab.report.order.run import OrderRun
from glotlab.report.page import Picture
from glotlab.report.style import page_image, render
from glotlab.report.topic import Topic
from glotlab.report.transfer.run import Scope, TransferRun
from glotlab.text.corpus import CorpusConfig

Run = TypeVar("Run", OrderRun, TransferRun)
CAPTIONS = "captions.json"
RESOURCES = Path("src/glotlab/resources")
SAMPLE, UDHR = RESOURCES / "europarl-sample", RESOURCES / "udhr"
MANIFESTS = {paths.EUROPARL: RESOURCES / "europarl-v8.tsv", paths.EBIBLE: RESOURCES / "ebible.tsv"}

# The results


def read_order() -> OrderRun:
    settings, headline = read_learners(), section("analysis.learner", str)
    found = read_results(ORDER, without=["analysis"])  # The analysis has a subfolder for each learner, read below.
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
        names=_read_names(languages(), section("corpus", CorpusConfig).language_of),
        choices=other_choices(section("tokenizer.prefix_space", bool), section("analysis.end_token", bool)),
        chosen=chosen_perturbations(found["impossible"], default("impossible.perturbations", list[str])),
    )


def read_transfer() -> TransferRun:
    found, orientation = read_results(TRANSFER), read_table(paths.SCORES)["orientation"].iloc[0]
    scope = Scope(orientation, features=len(found["selection"].tables["importance"]))
    table = read_table(paths.FEATURE_LANGUAGES)
    left_out = table[~table["included"]]
    coverage = dict(zip(left_out["code"], left_out["coverage"], strict=True))
    return TransferRun(found, scope, _read_names(sorted(table["code"])), coverage)


def _read_names(codes: Iterable[str], language_of: Callable[[str], str] = str) -> dict[str, str]:
    return language_names(codes, section("report.names", dict[str, str]), language_of)


# The figures


def write_figures(study: StudyFolders, topics: Sequence[Topic[Run]], run: Run) -> None:
    """Draw the topics in parallel. Each figure becomes a PNG, a PDF for a paper, and a WebP image for the page."""
    _delete_figures(study)
    _warn_of_missing_fonts(run.names)
    with workers(section("run", RunConfig), "Figures", fork=True) as pool:
        tasks = [pool.submit(_write_topic_figures, study, topic, run) for topic in topics if topic.figures]
        captions = {name: caption for task in tasks for name, caption in task.result().items()}
    write_json(paths.page_figures(study.name) / CAPTIONS, captions)


def read_pictures(study: StudyFolders) -> dict[str, Picture]:
    """The images and the captions that `write_figures` wrote for the page."""
    folder = paths.page_figures(study.name)
    return {
        name: Picture(**caption, webp=require_file(folder / f"{name}.webp").read_bytes())
        for name, caption in read_json(folder / CAPTIONS).items()
    }


def _figure_folders(study: StudyFolders) -> tuple[Path, Path, Path]:
    """The folders for PNG, PDF and WebP. PDFs have their own, since `dvc plots show` would try to show them."""
    return paths.PLOTS / study.figures, paths.PLOTS / "pdf" / study.figures, paths.page_figures(study.name)


def _delete_figures(study: StudyFolders) -> None:
    """DVC empties these folders too, but a stage may be run by hand."""
    for folder in _figure_folders(study):
        for old in *folder.glob("*.png"), *folder.glob("*.pdf"), *folder.glob("*.webp"):
            old.unlink()


def _write_topic_figures(study: StudyFolders, topic: Topic[Run], run: Run) -> dict[str, dict[str, Any]]:
    """Return each figure's caption: the fields of its `Picture`, apart from the image."""
    (pngs, pdfs, for_page), captions = _figure_folders(study), {}
    for name, drawing in topic.figures(run.for_figures()) if topic.figures else ():
        write(pngs / f"{name}.png", png := render(drawing, "png"))
        write(pdf := pdfs / f"{name}.pdf", render(drawing, "pdf"))
        write(for_page / f"{name}.webp", page_image(drawing, png))
        captions[name] = {
            "topic": topic.key,
            "title": drawing.title,
            "note": drawing.note,
            "pdf": pdf.relative_to(paths.PLOTS).as_posix(),
            "size": drawing.figure.canvas.get_width_height(),
        }
    return captions


def _warn_of_missing_fonts(names: Names) -> None:
    for code, drawn in drawable_names(names).items():
        if not can_draw(names[code]):
            fix = "Install a font for its script, or give another name in report.names"
            print(f"warning: no font has the letters of {names[code]}, so figures say {drawn}. {fix}", file=sys.stderr)


# Where the data came from


def quotable_languages() -> list[str]:
    """The languages whose text glotlab ships or downloads. The report is made to be shared, so it quotes no other."""
    corpus, manifest = section("corpus", CorpusConfig), Path(section("download.manifest", str))
    names = [name for name in languages() if name not in corpus.files]
    if Path(corpus.path) == SAMPLE:
        return [name for name in names if name in default("languages", list[str])]
    return names if MANIFESTS.get(Path(corpus.path)) == manifest else []


def languages_not_from_europarl() -> list[str]:
    corpus = section("corpus", CorpusConfig)
    is_europarl = Path(corpus.path) in (SAMPLE, paths.EUROPARL)
    return [name for name in languages() if name in corpus.files or not is_europarl]


def order_credits(run: OrderRun) -> dict[str, bool]:
    """For each source that the page can credit, whether the word-order study used it."""
    covariates = run.found["covariates"].tables.get("languages", pd.DataFrame())
    return {
        "order": True,
        "europarl": len(languages_not_from_europarl()) < len(languages()),
        "grambank": any(re.fullmatch(r"GB\d+", name) for name in covariates.columns),
    }


def transfer_credits(run: TransferRun) -> dict[str, bool]:
    """For each source that the page can credit, whether the transfer study used it."""
    text = section("distances.text", str)
    return {
        "transfer": True,
        "grambank": True,
        "atlas": run.scope.is_atlas,
        "wals": "sources" in run.found["tuning"].tables,
        "udhr": text == "folder" and Path(section("distances.folder", str)) == UDHR,
        "wikipedia": text == "wikipedia",
    }
