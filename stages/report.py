"""Write the whole study as one page, and its tables as CSV and LaTeX."""

from glotlab.pipeline.files import write
from glotlab.pipeline.params import read_params, section, studies
from glotlab.pipeline.paths import PLOTS
from glotlab.pipeline.provenance import commit, edited_code, params_as_text
from glotlab.pipeline.reporting import read_order_chapter, read_transfer_chapter
from glotlab.pipeline.schema import ReportConfig
from glotlab.report.page import Provenance, page


def main() -> None:
    readers = {"order": read_order_chapter, "transfer": read_transfer_chapter}
    chapters = [read() for study, read in readers.items() if study in studies()]
    for chapter in chapters:
        for table in chapter.tables():
            write(PLOTS / "tables" / f"{table.name}.csv", table.csv())
            write(PLOTS / "tables" / f"{table.name}.tex", table.latex())
    start = commit()
    provenance = Provenance(start, edited_code(start) if start else [], params_as_text(read_params()))
    citation = section("report", ReportConfig).citation
    write(PLOTS / "report.html", page(chapters, provenance, citation))
