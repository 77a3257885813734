"""Score one language's test split under every model."""

from glotlab.order.curves import model_table
from glotlab.pipeline import paths
from glotlab.pipeline.executors import RunConfig
from glotlab.pipeline.files import write_table
from glotlab.pipeline.params import section
from glotlab.pipeline.scoring import loss_table, score_language


def main(language: str) -> None:
    sentences, breakdown = score_language(language, section("run", RunConfig), section("tokenizer.vocab_size", int))
    write_table(paths.sentences(language), sentences)
    write_table(paths.surprisal(language), model_table(sentences))
    write_table(paths.breakdown(language), breakdown)
    write_table(paths.losses(language), loss_table(language))
