"""Clean and split each language's text, for the study and for each repeat."""

from glotlab.pipeline import paths
from glotlab.pipeline.corpora import write_corpora
from glotlab.pipeline.corpus_downloads import link_downloads
from glotlab.pipeline.executors import RunConfig
from glotlab.pipeline.files import read_json
from glotlab.pipeline.params import languages, section
from glotlab.text.corpus import CorpusConfig


def main() -> None:
    link_downloads(languages())  # A pulled run comes without them.
    repeats = read_json(paths.SPLITTING)["repeats"]
    write_corpora(section("corpus", CorpusConfig), languages(), repeats, section("run", RunConfig))
