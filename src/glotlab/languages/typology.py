"""Typological databases: Grambank and WALS from their CLDF folders, and Grambank from the `urielplus` package."""

import json
import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from glotlab.errors import InputError
from glotlab.languages.catalogue import URIELPLUS_TABLES, package_file

SEPARATOR = "|"
LANGUAGE_COLUMNS = ["name", "lineage", "latitude", "longitude", "family", "genus"]
# Glottolog has no genera. Its fourth level comes closest to WALS's: an adjusted Rand index of 0.87 on the 1,442
# languages in both databases, against 0.79 for the third. The fifth does as well there, but splits Slavic.
GENUS_DEPTH = 4

DatabaseName = Literal["grambank", "wals"]
FEATURE_IDS = {"grambank": r"GB\d+", "wals": r"\d+[A-Z]"}
Cases = dict[str, Mapping[str, int]]  # a Grambank code → the values it gives the package's binary columns

# Grambank's word-order features as numbers.
YES_OR_NO = {"0": 0.0, "1": 1.0}
# The first of two orders is 0, the second is 1, and both is 0.5. Code 0 (the language lacks such words) is left out.
EITHER_ORDER = {"1": 0.0, "3": 0.5, "2": 1.0}

# Each feature's description says what the number 1 stands for.
WORD_ORDER_FEATURES = {
    "GB136": ("fixed order of core arguments", YES_OR_NO),
    "GB134": ("one order in main and subordinate clauses", YES_OR_NO),
    "GB130": ("verb before intransitive subject", EITHER_ORDER),
    "GB131": ("verb-initial order", YES_OR_NO),
    "GB132": ("verb-medial order", YES_OR_NO),
    "GB133": ("verb-final order", YES_OR_NO),
    "GB024": ("noun before numeral", EITHER_ORDER),
    "GB025": ("noun before demonstrative", EITHER_ORDER),
    "GB065": ("noun before possessor", EITHER_ORDER),
    "GB193": ("noun before adjective", EITHER_ORDER),
    "GB203": ("noun before ‘all’", EITHER_ORDER),
}


class Database(NamedTuple):
    """The features and the languages of a database. Both are indexed by Glottocode, and hold text, empty if unknown."""

    codes: pd.DataFrame  # a column for each feature, sorted as text; several codes are joined by SEPARATOR
    languages: pd.DataFrame  # LANGUAGE_COLUMNS; the lineage is the ancestors from the root, joined by SEPARATOR


def with_glottolog_groups(languages: pd.DataFrame) -> pd.DataFrame:
    """Add `family`, the lineage's root, and `genus`, its group at GENUS_DEPTH or else its last.

    An isolate has no lineage, and is its own family and genus.
    """
    paths = [lineage.split(SEPARATOR) if lineage else [str(own)] for own, lineage in languages["lineage"].items()]
    return languages.assign(family=[path[0] for path in paths], genus=[path[:GENUS_DEPTH][-1] for path in paths])


def code_set(cell: str) -> frozenset[str]:
    """The codes in one cell of `Database.codes`."""
    return frozenset(cell.split(SEPARATOR) if cell else ())


def coverage(codes: pd.DataFrame) -> "pd.Series[float]":
    """The share of the features that is known for each language."""
    return (codes != "").mean(axis=1)


def find_cldf(folder: Path) -> Path:
    """The folder with the tables: the one given, or `cldf` inside a checkout of the database."""
    tables = folder / "cldf" if (folder / "cldf").is_dir() else folder
    for name in "values.csv", "languages.csv", "parameters.csv":
        if not (tables / name).is_file():
            raise InputError(f"{folder} is not a CLDF folder: there is no {tables / name}")
    return tables


def read_cldf(folder: Path, name: str) -> Database:
    """Read Grambank or WALS. `?` is a missing value. Lects that share a Glottocode are merged into a set of codes.

    pandas reads in a second what takes pycldf half a minute.
    """
    folder = find_cldf(folder)
    features = _read_cldf_table(folder / "parameters.csv", ["ID"])["ID"]
    if not features.str.fullmatch(FEATURE_IDS[name]).all():
        raise InputError(f"{folder} does not hold {name}: its features are {', '.join(features[:3])}, …")
    ancestry = ["lineage"] if name == "grambank" else ["Family", "Genus"]
    lects = _read_cldf_table(folder / "languages.csv", ["ID", "Glottocode", "Name", "Latitude", "Longitude", *ancestry])
    values = _read_cldf_table(folder / "values.csv", ["Language_ID", "Parameter_ID", "Value"])
    values = values.drop_duplicates()
    faults = {
        "its language is not in languages.csv": ~values["Language_ID"].isin(lects["ID"]),
        "its feature is not in parameters.csv": ~values["Parameter_ID"].isin(features),
        "its value must be a whole number, or ? if unknown": ~values["Value"].str.fullmatch(r"\d*|\?"),
        "an earlier row gives another value": values.duplicated(["Language_ID", "Parameter_ID"]),
    }
    for fault, rows in faults.items():
        if rows.any():
            row = int(values.index[rows][0])
            raise InputError(f"{folder / 'values.csv'}, row {row + 2} ({', '.join(values[rows].iloc[0])}): {fault}")

    lects = lects[lects["Glottocode"] != ""].rename(columns=str.lower)
    languages = lects.drop_duplicates("glottocode").set_index("glottocode").sort_index()
    if name == "grambank":
        languages = with_glottolog_groups(languages.assign(lineage=languages["lineage"].str.replace("/", SEPARATOR)))
    else:
        languages["lineage"] = ""

    values["glottocode"] = values["Language_ID"].map(dict(zip(lects["id"], lects["glottocode"], strict=True)))
    values = values[values["glottocode"].notna() & ~values["Value"].isin(["", "?"])]
    cell = ["glottocode", "Parameter_ID"]
    values = values.drop_duplicates([*cell, "Value"]).sort_values("Value")
    merged = (SEPARATOR + values["Value"]).groupby([values[key] for key in cell]).sum().str[1:]
    codes = merged.unstack(fill_value="").reindex(index=languages.index, columns=sorted(features), fill_value="")
    return Database(codes.rename_axis(columns=None), languages[LANGUAGE_COLUMNS])


def _read_cldf_table(path: Path, columns: Sequence[str]) -> pd.DataFrame:
    try:
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):  # rows too long
            table = pd.read_csv(path, dtype=str, keep_default_na=False, index_col=False)
    except (OSError, ValueError, pd.errors.ParserWarning) as error:
        raise InputError(f"{path} cannot be read as UTF-8 CSV: {error}") from error
    if missing := [column for column in columns if column not in table]:
        raise InputError(f"{path} has no column {missing[0]}. Use the database's comma-separated files as released")
    if table.empty:
        raise InputError(f"{path} has no rows")
    return pd.DataFrame({column: table[column].str.strip() for column in columns})


@cache
def grambank_binary() -> pd.DataFrame:
    """Grambank as urielplus splits it into binary columns, by Glottocode. -1 is unknown."""
    return pd.read_csv(package_file("urielplus", f"{URIELPLUS_TABLES}/grambank_data.csv"), index_col="language_id")


@cache
def packaged_grambank() -> Database:
    """186 of Grambank's 195 features, decoded from urielplus. It merged the other nine, so they cannot be recovered."""
    folder = package_file("urielplus", URIELPLUS_TABLES)
    binary = grambank_binary()
    features: dict[str, pd.Series[str]] = {}
    for mapping in json.loads((folder / "feature_mappings.json").read_bytes()):
        if mapping["database"] == "GRAMBANK":
            features |= {feature: _decode_feature(binary, cases) for feature, cases in _decodable_features(mapping)}
    codes = pd.DataFrame(features).sort_index().sort_index(axis=1).rename_axis("glottocode")

    languages = pd.read_csv(folder / "lang_fam_geo.csv", index_col="language_id", dtype=str, keep_default_na=False)
    languages = languages.assign(
        name=languages["language_name"], lineage=languages["lineage"].str.replace(", ", SEPARATOR)
    )
    return Database(codes, with_glottolog_groups(languages.reindex(codes.index, fill_value=""))[LANGUAGE_COLUMNS])


def _decodable_features(mapping: Mapping[str, Any]) -> Iterator[tuple[str, Cases]]:
    """Each Grambank feature in one of urielplus's mappings, with the binary values that each of its codes becomes."""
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


def _decode_feature(binary: pd.DataFrame, cases: Cases) -> "pd.Series[str]":
    """Each language's Grambank code, which is the first whose binary values the language has."""
    matches = [
        np.all([binary[column].to_numpy() == x for column, x in case.items()], axis=0) for case in cases.values()
    ]
    first = np.select(matches[::-1], list(range(len(cases)))[::-1], len(cases))
    return pd.Series(pd.array([*cases, ""], "str").take(first), binary.index)


def word_order_features(glottocodes: Mapping[str, str]) -> dict[str, dict[str, float]]:
    """By feature and language, Grambank's word-order features as numbers. Unknown values are left out, not imputed."""
    codes = packaged_grambank().codes
    known = codes.loc[codes.index.isin(list(glottocodes.values())), list(WORD_ORDER_FEATURES)].to_dict("index")
    rows = {name: known[glottocode] for name, glottocode in glottocodes.items() if glottocode in known}
    return {
        feature: {name: numbers[row[feature]] for name, row in rows.items() if row[feature] in numbers}
        for feature, (_, numbers) in WORD_ORDER_FEATURES.items()
    }
