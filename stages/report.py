"""Write the whole study as one page, and its tables as CSV and LaTeX."""

from dataclasses import replace

from glotlab.pipeline import paths
from glotlab.pipeline.files import read_sentences, sha256, write
from glotlab.pipeline.params import languages, read_params, section, studies
from glotlab.pipeline.provenance import commit, edited_code, params_as_text
from glotlab.pipeline.reporting import (
    languages_not_from_europarl,
    order_credits,
    quotable_languages,
    read_order,
    read_pictures,
    read_transfer,
    transfer_credits,
)
from glotlab.pipeline.results import ORDER, TRANSFER
from glotlab.pipeline.schema import ReportConfig
from glotlab.report.order.chapter import example_sentence, order_chapter
from glotlab.report.page import Chapter, Provenance, page
from glotlab.report.transfer.chapter import transfer_chapter


def main() -> None:
    readers = {"order": read_order_chapter, "transfer": read_transfer_chapter}
    chapters = [read() for study, read in readers.items() if study in studies()]
    for chapter in chapters:
        for table in chapter.tables():
            write(paths.PLOTS / "tables" / f"{table.name}.csv", table.csv())
            write(paths.PLOTS / "tables" / f"{table.name}.tex", table.latex())
    start = commit()
    provenance = Provenance(start, edited_code(start) if start else [], params_as_text(read_params()))
    citation = section("report", ReportConfig).citation
    write(paths.PLOTS / "report.html", page(chapters, provenance, citation))


def read_order_chapter() -> Chapter:
    run, quotable = read_order(), quotable_languages()
    language = (quotable or languages())[0]
    sentences = read_sentences(paths.split(language, "test")) if quotable else []
    seed = section(f"grid.{section('analysis.learner', str)}.seeds", list[int])[0]
    example = example_sentence(language, sentences, run.headline.tables["curves"], seed)
    inputs = [paths.split(name, split) for name in languages() for split in ("train", "validation", "test")]
    hashes = {path.as_posix(): sha256(path) for path in inputs}
    chapter = order_chapter(run, example, languages_not_from_europarl())
    return replace(chapter, pictures=read_pictures(ORDER), hashes=hashes, credits=order_credits(run))


def read_transfer_chapter() -> Chapter:
    run = read_transfer()
    hashes = {path.as_posix(): sha256(path) for path in (paths.SCORES, paths.FEATURES, paths.DISTANCES)}
    chapter = transfer_chapter(run, section("forest.trees", int), section("lolo.resamples", int))
    return replace(chapter, pictures=read_pictures(TRANSFER), hashes=hashes, credits=transfer_credits(run))
