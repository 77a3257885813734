"""Predict the transfer scores with each language left out in turn."""

from glotlab.run.files import read_table, write_metrics, write_table
from glotlab.run.params import section
from glotlab.run.workers import RunConfig, workers
from glotlab.transfer.design import pairs_among
from glotlab.transfer.lolo import LoloConfig, headline, lolo, lolo_accuracy, tiers


def main() -> None:
    features = read_table("data/features/features.csv", as_text=True).set_index("code")
    languages = read_table("data/features/languages.csv", as_text=True).set_index("code").loc[features.index]
    pairs = pairs_among(read_table("data/matrix.csv"), features.index)
    experiments = tiers(features, languages, pairs, section("lolo", LoloConfig))
    with workers(section("run", RunConfig), "Leaving languages out") as pool:
        predictions = lolo(experiments, pool)
    accuracy = lolo_accuracy(predictions)
    write_table("data/lolo/predictions.csv", predictions)
    write_table("data/lolo/accuracy.csv", accuracy)
    write_metrics("metrics/transfer.json", headline(accuracy))
