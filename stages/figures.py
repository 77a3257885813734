"""Draw the figures, and write the small tables behind `dvc plots`."""

import pandas as pd

from glotlab.report.order import delta_figure, pls_figure
from glotlab.report.style import notice, png, span
from glotlab.report.transfer import matrix_figure
from glotlab.run.files import read_json, read_table, write, write_table
from glotlab.run.params import section


def order_figures() -> None:
    curves = read_table("data/analysis/curves.csv")
    languages = read_table("data/analysis/languages.csv").set_index("language")
    sentences = [read_json(f"data/corpus/{name}/counts.json")["kept"]["train"] for name in languages.index]
    scale = (
        f"Scale: {span(sentences)} training sentences a language, {span(list(curves['vocab_size']))} entries, "
        f"depth {section('train.model.layers', int)}, width {section('train.model.width', int)}, "
        f"seeds: {curves['seeds'].max()}."
    )
    write("plots/curves.png", png(delta_figure(curves, languages, scale)))
    write_table("plots/curves.csv", curves.dropna(subset="theta")[["language", "theta", "delta"]], digits=4)

    columns = ["language", "theta", "observed", "held_out"]
    if reason := read_json("data/analysis/skipped.json").get("PLS"):
        figure, predictions = notice(f"PLS was skipped: {reason}."), pd.DataFrame(columns=columns)
    else:
        predictions, fits, baselines = (
            read_table(f"data/analysis/pls_{name}.csv") for name in ("predictions", "languages", "baselines")
        )
        figure = pls_figure(predictions, fits, baselines, scale)
    write("plots/pls.png", png(figure))
    write_table("plots/pls.csv", predictions[columns], digits=4)


def transfer_figures() -> None:
    predictions, accuracy = read_table("data/lolo/predictions.csv"), read_table("data/lolo/accuracy.csv")
    write("plots/transfer.png", png(matrix_figure(predictions, accuracy, section("matrix.orientation", str))))
    new_target = predictions.query("model == 'tuned_forest' and hidden == target")
    write_table("plots/transfer.csv", new_target[["source", "target", "score", "predicted"]], digits=4)


def main() -> None:
    order_figures()
    transfer_figures()
