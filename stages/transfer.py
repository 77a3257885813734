"""Gather the transfer study: its headline metrics, its figures, and a table beside the paper's."""

from glotlab.pipeline.figures import write_figures
from glotlab.pipeline.files import read_table, write_metrics, write_table
from glotlab.pipeline.results import read_findings
from glotlab.report.transfer_experiments import transfer_figures
from glotlab.report.transfer_summary import EXPERIMENTS, beside_the_paper, headline, scope_of


def main() -> None:
    found = {name: read_findings(f"data/{name}") for name in EXPERIMENTS}
    scope = scope_of(read_table("data/matrix/scores.csv"), found)
    write_figures("transfer", transfer_figures(found, scope).items())
    new_target = found["lolo"].tables["predictions"].query("model == 'tuned_forest' and hidden == target")
    write_table("plots/transfer.csv", new_target[["source", "target", "score", "predicted"]], digits=4)
    write_table("plots/transfer_comparison.csv", beside_the_paper(found, scope), digits=4)
    write_metrics("metrics/transfer.json", headline(found))
