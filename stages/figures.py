"""Draw the word-order figures, and write the small tables that are committed beside them."""

import pandas as pd

from glotlab.order.curves import word_curves
from glotlab.pipeline.figures import write_figures
from glotlab.pipeline.files import read_table, write_table
from glotlab.pipeline.gather import read_order
from glotlab.pipeline.params import languages, section
from glotlab.report.order_figures import order_figures


def main() -> None:
    run, losses = read_order(), pd.DataFrame()
    if "transformer" in run.learners:
        losses = word_curves(pd.concat(read_table(f"data/losses/{name}.csv") for name in languages()))
        losses = losses[losses["vocab_asked"] == section("tokenizer.vocab_size", int)].reset_index(drop=True)
    write_figures("figures", order_figures(run, read_table("data/analysis/coverage.csv"), losses))
    write_table("plots/comparison.csv", run.beside_the_paper())

    tables = run.headline.tables
    write_table("plots/curves.csv", tables["curves"].dropna(subset="theta")[["language", "theta", "delta"]], digits=4)
    pls = tables.get("pls_predictions", pd.DataFrame())
    write_table("plots/pls.csv", pls.reindex(columns=["language", "theta", "observed", "held_out"]), digits=4)
