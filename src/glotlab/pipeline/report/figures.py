"""Draw a study's figures on all cores, and read them back for the page."""

import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar

from glotlab.pipeline import paths
from glotlab.pipeline.executors import RunConfig, workers
from glotlab.pipeline.files import read_json, require_file, write, write_json
from glotlab.pipeline.params import section
from glotlab.pipeline.report.config import ReportConfig
from glotlab.pipeline.results import Study
from glotlab.report.fonts import can_draw
from glotlab.report.names import Names, drawable_names, language_names
from glotlab.report.page import Picture
from glotlab.report.png import small_png
from glotlab.report.style import render
from glotlab.report.topic import Topic

CAPTIONS = "captions.json"


class Drawable(Protocol):
    @property
    def names(self) -> Names: ...

    def for_figures(self) -> Self: ...


Run = TypeVar("Run", bound=Drawable)


def write_figures(study: Study, topics: Sequence[Topic[Run]], run: Run) -> None:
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
    return language_names(codes, section("report", ReportConfig).names, language_of)


def _warn_of_missing_fonts(names: Names) -> None:
    for code, drawn in drawable_names(names).items():
        if not can_draw(names[code]):
            fix = "Install a font for its script, or give another name in report.names"
            print(f"warning: no font has the letters of {names[code]}, so figures say {drawn}. {fix}", file=sys.stderr)


def read_pictures(study: Study) -> dict[str, Picture]:
    folder = paths.page_figures(study.name)
    return {
        name: Picture(**caption, png=require_file(folder / f"{name}.png").read_bytes())
        for name, caption in read_json(folder / CAPTIONS).items()
    }


def _folders(study: Study) -> tuple[Path, Path, Path]:
    """PDFs have a folder of their own, since `dvc plots show` would try to show them."""
    return paths.PLOTS / study.figures, paths.PLOTS / "pdf" / study.figures, paths.page_figures(study.name)


def _write_topic(study: Study, topic: Topic[Run], run: Run) -> dict[str, dict[str, Any]]:
    (pngs, pdfs, for_page), captions = _folders(study), {}
    for name, drawing in topic.figures(run.for_figures()) if topic.figures else ():
        write(pngs / f"{name}.png", render(drawing))
        write(pdf := pdfs / f"{name}.pdf", render(drawing, "pdf"))
        write(for_page / f"{name}.png", small_png(drawing.pixels, {}))
        height, width, _ = drawing.pixels.shape
        texts = {"topic": topic.key, "title": drawing.title, "note": drawing.note}
        captions[name] = texts | {"pdf": pdf.relative_to(paths.PLOTS).as_posix(), "size": [width, height]}
    return captions
