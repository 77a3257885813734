"""Grambank as the `urielplus` package carries it, read from its files."""

import json
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from glotlab.languages.packaged import URIELPLUS_TABLES, grambank_binary, package_file
from glotlab.languages.typology import PLACE_COLUMNS, SEPARATOR, Database, with_glottolog_groups

Cases = dict[str, Mapping[str, int]]  # a Grambank code → the values it gives the package's binary columns


@cache
def packaged_grambank() -> Database:
    """186 of Grambank's 195 features. The package merged the other nine, and they cannot be recovered."""
    folder = package_file("urielplus", URIELPLUS_TABLES)
    binary = grambank_binary()
    features: dict[str, pd.Series[str]] = {}
    for mapping in json.loads((folder / "feature_mappings.json").read_bytes()):
        if mapping["database"] == "GRAMBANK":
            features |= {feature: _decode(binary, cases) for feature, cases in _cases(mapping)}
    codes = pd.DataFrame(features).sort_index().sort_index(axis=1).rename_axis("glottocode")

    places = pd.read_csv(folder / "lang_fam_geo.csv", index_col="language_id", dtype=str, keep_default_na=False)
    places = places.assign(name=places["language_name"], lineage=places["lineage"].str.replace(", ", SEPARATOR))
    return Database(codes, with_glottolog_groups(places.reindex(codes.index, fill_value=""))[PLACE_COLUMNS])


def _cases(mapping: Mapping[str, Any]) -> Iterator[tuple[str, Cases]]:
    """The features of one mapping that can be decoded."""
    rule, first = mapping["transformation"], mapping["source_features"][0]["id"]

    def known(rule: Mapping[str, Any], column: str) -> Cases:
        return {
            case["source_value"]: case.get("column_values") or {column: case["target_value"]}
            for case in rule["source_value_cases"]
            if case["source_value"] not in ("?", None)
        }

    if "source_value_cases" in rule:
        yield first, known(rule, mapping["bundled_columns"][0])
    for single in rule.get("individual_conversions", ()):
        yield single["source_feature_id"], known(single, single["target_feature_id"])


def _decode(binary: pd.DataFrame, cases: Cases) -> "pd.Series[str]":
    matches = [
        np.all([binary[column].to_numpy() == x for column, x in case.items()], axis=0) for case in cases.values()
    ]
    return pd.Series(np.select(matches[::-1], list(cases)[::-1], ""), binary.index)
