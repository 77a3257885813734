"""Draw the word-order figures, and write the small tables that are committed beside them."""

from glotlab.pipeline.files import write_table
from glotlab.pipeline.paths import PLOTS
from glotlab.pipeline.reporting import read_order, write_figures
from glotlab.pipeline.results import ORDER
from glotlab.report.order.chapter import TOPICS, beside_the_paper, plot_tables


def main() -> None:
    run = read_order()
    write_figures(ORDER, TOPICS, run)
    write_table(PLOTS / "comparison.csv", beside_the_paper(run.named()))
    for name, table in plot_tables(run).items():
        write_table(PLOTS / f"{name}.csv", table, digits=4)
