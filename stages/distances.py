"""Measure each pair of languages for the distance baselines: by lang2vec's vectors, and by the words of their text."""

from glotlab.pipeline import paths
from glotlab.pipeline.distances import DistancesConfig, distance_table, text_sizes, texts
from glotlab.pipeline.files import read_table, write_table
from glotlab.pipeline.params import section
from glotlab.pipeline.store import WorkStore, project_root
from glotlab.text.vocabulary import lexicons


def main() -> None:
    config = section("distances", DistancesConfig)
    languages = read_table(paths.FEATURE_LANGUAGES, as_text=True).query("included == 'True'")
    editions = dict(zip(languages["code"], languages["wikipedia"], strict=True))
    found = lexicons(texts(config, editions, WorkStore(project_root()).downloads), config.sizes)
    write_table(paths.DISTANCES, distance_table(languages, found))
    write_table(paths.DISTANCE_TEXTS, text_sizes(found))
