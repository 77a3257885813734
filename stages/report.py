"""Write the whole study as one page, and its tables as CSV and LaTeX."""

from pathlib import Path

from glotlab.pipeline.files import read_sentences, read_table, require_file, sha256, write
from glotlab.pipeline.gather import read_order
from glotlab.pipeline.params import PARAMS, languages, read_yaml, section
from glotlab.pipeline.record.provenance import commit, edited_code, public_params
from glotlab.pipeline.results import read_findings
from glotlab.report.example import example
from glotlab.report.order_answers import order_answers, order_comparison, order_scale
from glotlab.report.page import Chapter, Provenance, page, tables
from glotlab.report.transfer_answers import transfer_answers, transfer_comparison, transfer_scale
from glotlab.report.transfer_summary import EXPERIMENTS, Scope, scope_of

EUROPARL = [Path("src/glotlab/resources/europarl-sample"), Path("data/sources/europarl")]
UDHR = Path("src/glotlab/resources/udhr")


def figures(folder: str) -> dict[str, bytes]:
    return {path.stem: path.read_bytes() for path in require_file(f"plots/{folder}").glob("*.png")}


def own_text() -> list[str]:
    """The languages whose text is not from the pipeline's Europarl."""
    is_europarl = Path(section("corpus.path", str)) in EUROPARL
    return [name for name in languages() if name in section("corpus.files", dict[str, str]) or not is_europarl]


def provenance(scope: Scope, has_wals: bool) -> Provenance:
    corpora = [f"data/corpus/{name}/{split}.txt" for name in languages() for split in ("train", "validation", "test")]
    inputs = [*corpora, "data/matrix/scores.csv", "data/features/features.csv", "data/distances/pairs.csv"]
    text = section("distances.text", str)
    used = {
        "europarl": len(own_text()) < len(languages()),
        "atlas": scope.is_atlas,
        "wals": has_wals,
        "udhr": text == "folder" and Path(section("distances.folder", str)) == UDHR,
        "wikipedia": text == "wikipedia",
    }
    return Provenance(
        commit=(start := commit()),
        edited=edited_code(start) if start else [],
        params=public_params(read_yaml(PARAMS)),
        hashes={path: sha256(path) for path in inputs},
        data=frozenset(name for name in used if used[name]),
    )


def main() -> None:
    run = read_order()
    scale = order_scale(run, own_text())
    order = Chapter("figures", "Word order", scale, order_answers(run), order_comparison(run), figures("figures"))
    found = {name: read_findings(f"data/{name}") for name in [*EXPERIMENTS, "evaluate"]}
    scope = scope_of(read_table("data/matrix/scores.csv"), found)
    transfer = Chapter(
        "transfer",
        "Transfer",
        transfer_scale(found, scope),
        transfer_answers(found, scope),
        transfer_comparison(found, scope),
        figures("transfer"),
    )
    language, seeds = languages()[0], section(f"grid.{next(iter(run.learners))}.seeds", list[int])
    sentences = read_sentences(f"data/corpus/{language}/test.txt")
    shown = example(language, sentences, run.headline.tables["curves"], seeds[0])

    for table in tables(order, transfer, shown):
        write(f"plots/tables/{table.name}.csv", table.csv())
        write(f"plots/tables/{table.name}.tex", table.latex())
    write("plots/report.html", page(order, transfer, shown, provenance(scope, "sources" in found["tuning"].tables)))
