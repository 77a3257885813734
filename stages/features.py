"""Apply the coverage floor, and gather the features of the languages that Grambank describes."""

import sys
from pathlib import Path

from glotlab.pipeline.databases import read_database
from glotlab.pipeline.files import read_json, read_table, write_table
from glotlab.pipeline.params import section
from glotlab.transfer.features import FeaturesConfig, feature_table, select_languages


def main() -> None:
    folders = {name: Path("data/typology/default", name) for name in read_json("data/typology/default/origins.json")}
    folders |= {name: Path("data/typology", name) for name in section("cldf", dict[str, str])}
    databases = {name: read_database(folders[name]) for name in sorted(folders)}
    candidates = read_table("data/matrix/languages.csv", as_text=True).set_index("code")
    languages = select_languages(
        candidates, read_table("data/matrix/scores.csv"), databases, section("features", FeaturesConfig)
    )
    features = feature_table(languages, databases)
    write_table("data/features/languages.csv", languages.reset_index(), digits=17)  # coverage meets floors exactly
    write_table("data/features/features.csv", features.reset_index())
    print(f"{languages['included'].sum()} of {len(languages)} languages, {features.shape[1]} features", file=sys.stderr)
