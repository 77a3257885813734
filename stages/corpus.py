"""Clean and split one language's text."""

from glotlab.pipeline.fetch.archives import link_archives
from glotlab.pipeline.order.corpora import prepare_corpus
from glotlab.pipeline.params import languages, section
from glotlab.text.corpus import CorpusConfig


def main(language: str) -> None:
    config = section("corpus", CorpusConfig)
    link_archives(languages() if config.split.aligned else [language])  # A pulled run comes without them.
    prepare_corpus(language, config, languages())
