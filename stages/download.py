"""Fetch Europarl or Bible translations, if `corpus.path` asks for them."""

from glotlab.pipeline.params import languages
from glotlab.pipeline.sources import download_corpus


def main() -> None:
    download_corpus(languages())
