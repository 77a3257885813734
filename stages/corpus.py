"""Clean and split one language's text, for the study and for each repeat."""

from glotlab.pipeline import paths
from glotlab.pipeline.corpora import prepare_corpus, reading_once, write_repeats
from glotlab.pipeline.corpus_downloads import link_downloads
from glotlab.pipeline.files import read_json
from glotlab.pipeline.params import languages, section
from glotlab.text.corpus import CorpusConfig


def main(language: str) -> None:
    config = section("corpus", CorpusConfig)
    link_downloads(languages() if config.split.aligned else [language])  # A pulled run comes without them.
    with reading_once(config, language) as corpus:
        prepare_corpus(language, corpus, languages())
        write_repeats(language, corpus, languages(), read_json(paths.SPLITTING)["repeats"])
