"""Clean and split one language's text."""

from glotlab.pipeline.order.corpora import prepare_corpus
from glotlab.pipeline.params import languages, section
from glotlab.text.corpus import CorpusConfig


def main(language: str) -> None:
    prepare_corpus(language, section("corpus", CorpusConfig), languages())
