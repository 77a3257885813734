"""Apply the coverage floor, and gather the features of the languages that pass it."""

import sys

from glotlab.languages.typology import Database
from glotlab.run.files import read_table, write_table
from glotlab.run.params import section
from glotlab.transfer.atlas import atlas_languages
from glotlab.transfer.features import FeaturesConfig, feature_table, select_languages


def read_database(name: str) -> Database:
    tables = (read_table(f"data/typology/{name}/{table}.csv", as_text=True) for table in Database._fields)
    return Database(*(table.set_index("glottocode") for table in tables))


def main() -> None:
    given = section("cldf", dict[str, str])
    databases = {"grambank": read_database("grambank" if "grambank" in given else "packaged")}
    if "wals" in given:
        databases["wals"] = read_database("wals")
    languages = select_languages(atlas_languages(), databases["grambank"], section("features", FeaturesConfig))
    features = feature_table(languages, databases)
    write_table("data/features/languages.csv", languages.reset_index())
    write_table("data/features/features.csv", features.reset_index())
    print(f"{len(features)} of {len(languages)} languages, {features.shape[1]} features", file=sys.stderr)
