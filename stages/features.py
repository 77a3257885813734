"""Apply the coverage floor, and gather the features of the languages that Grambank describes."""

import sys

from glotlab.pipeline import paths
from glotlab.pipeline.databases import read_databases
from glotlab.pipeline.files import read_table, write_table
from glotlab.pipeline.params import section
from glotlab.transfer.config import FeaturesConfig
from glotlab.transfer.features import feature_table, select_languages


def main() -> None:
    databases = read_databases(section("cldf", dict[str, str]))
    candidates = read_table(paths.SCORED_LANGUAGES, as_text=True).set_index("code")
    languages = select_languages(candidates, read_table(paths.SCORES), databases, section("features", FeaturesConfig))
    features = feature_table(languages, databases)
    write_table(paths.FEATURE_LANGUAGES, languages.reset_index(), digits=17)  # a coverage may meet a floor exactly
    write_table(paths.FEATURES, features.reset_index())
    print(f"{languages['included'].sum()} of {len(languages)} languages, {features.shape[1]} features", file=sys.stderr)
