"""Fetch Europarl or Bible translations, if `corpus.path` asks for them."""

from glotlab.pipeline.corpus_downloads import download_corpus
from glotlab.pipeline.params import languages


def main() -> None:
    download_corpus(languages())
