"""Score each language's test split under every model."""

from glotlab.pipeline.executors import RunConfig
from glotlab.pipeline.params import languages, section
from glotlab.pipeline.scoring import score_languages


def main() -> None:
    score_languages(languages(), section("run", RunConfig), section("tokenizer.vocab_size", int))
