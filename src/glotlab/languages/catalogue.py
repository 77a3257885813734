"""The catalogue of every language with its codes and names, built from `qwanqwa`, `urielplus` and ATLAS.

It takes seconds to build and 0.1 s to load, so it is kept in the user's cache folder.
"""

import csv
import gc
import gzip
import hashlib
import json
import math
import re
import unicodedata
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import distribution, version
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, TypedDict

from platformdirs import user_cache_path

from glotlab.languages import conventions
from glotlab.languages.conventions import (
    COMMON_NAMES,
    COMMON_SUBTAGS,
    COUNTRIES,
    EDITION_LANGUAGES,
    NO_SCRIPTS,
    SAME_WRITTEN_LANGUAGE,
    SCRIPT_SYNONYMS,
    SHOWN_NAMES,
    STANDARD_VARIETY,
    URALS_LONGITUDE,
    USUAL_SCRIPT,
)

ATLAS_LANGUAGES = Path(__file__).parents[1] / "resources" / "atlas" / "languages.csv"
URIELPLUS_TABLES = "urielplus/database/urielplus_csvs"
READ_AS = STANDARD_VARIETY | SAME_WRITTEN_LANGUAGE  # ISO 639-3 codes that are read as another language's
PUNCTUATION = re.compile(r"[-‐–_.,()]")
Languoid = dict[str, Any]  # qwanqwa's record of a family, a language or a dialect


class LanguageRecord(NamedTuple):
    """A language as the catalogue stores it. `names.Language` explains the fields."""

    name: str
    iso639_3: str
    glottocode: str
    script: str
    lineage: int  # An index into the catalogue's lineages.
    latitude: float | None
    longitude: float | None
    located_as: str
    wikipedia: str
    wikipedia_articles: int | None
    datasets: int
    region: str


class Catalogue(TypedDict):
    """The catalogue, as plain JSON. Names are keyed by `fold`.

    An *entry* is a language's code. If the user should be told why it was chosen, a tab and a note follow.
    """

    languages: dict[str, list[Any]]  # The `LanguageRecord` of each language, by its code.
    merged: dict[str, list[Any]]  # The same for each Glottocode that is usually read as another language.
    lineages: list[str]  # Each is the names of some ancestors, joined by ", ".
    codes: dict[str, str]  # The entry of each code that is in force.
    retired: dict[str, list[str]]  # The entries of the successors of each code that is no longer in force.
    names: dict[str, list[str]]  # The entries of the languages that each name most likely means.
    aliases: list[str]  # The names that are only alternate ones, sorted.
    families: list[str]  # The folded names and codes of families.
    scripts: list[str]
    subtags: dict[str, str]  # The BCP 47 subtag of each script and region, by its name and by the subtag itself.


def package_file(package: str, path: str) -> Path:
    """The path of another package's data file, found without importing the package.

    Those imports are slow, and lang2vec's fails under current setuptools.
    """
    return Path(str(distribution(package).locate_file(path)))


def fold(name: str) -> str:
    """A name without its case, accents and punctuation."""
    if not name.isascii():
        letters = unicodedata.normalize("NFKD", name)
        name = re.sub("[\u0300-\u036f\u02bb\u02bc’‘]", "", letters)
    return " ".join(PUNCTUATION.sub(" ", name.casefold().replace("'", "")).split())


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """The catalogue's sources are a million objects with no garbage among them. Scanning them doubles the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@cache
@_without_garbage_collection()
def load_catalogue() -> Catalogue:
    """The catalogue from the cache folder. If it is absent or damaged, it is built and saved."""
    path = cache_file()
    with suppress(OSError, EOFError, ValueError, zlib.error):  # The file is absent, or fails gzip's checksum.
        found: Catalogue = json.loads(gzip.decompress(path.read_bytes()))
        if isinstance(found, dict) and found.keys() == Catalogue.__annotations__.keys():
            return found
    built = build_catalogue()
    with suppress(OSError):  # Where the folder cannot be written, each run builds the catalogue again.
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent) as scratch:
            partial = Path(scratch, path.name)
            partial.write_bytes(gzip.compress(json.dumps(built).encode(), compresslevel=1))
            partial.replace(path)
    return built


def cache_file() -> Path:
    """The cached catalogue's path. Its name has a hash of all that it is built from, so a stale file is not used."""
    digest = hashlib.sha256(f"{version('qwanqwa')} {version('urielplus')}".encode())
    for source in __file__, conventions.__file__, ATLAS_LANGUAGES:
        digest.update(Path(source).read_bytes())
    return user_cache_path("glotlab") / f"languages-{digest.hexdigest()[:16]}.json.gz"


def build_catalogue() -> Catalogue:
    """Build the catalogue from the packages' files, which is faster than loading qwanqwa's graph."""
    entities = json.loads(gzip.decompress(package_file("qwanqwa", "qq/data/db.json.gz").read_bytes()))["entities"]
    # Scope S is for codes such as `und`, which stand for no language.
    languoids = [one for one in entities.values() if one["__class__"] == "Languoid" and one["scope"] != "S"]
    by_iso = {one["iso_639_3"]: one for one in languoids if one["iso_639_3"]}
    english = _english_names(by_iso.values())
    places = _rows(package_file("urielplus", f"{URIELPLUS_TABLES}/lang_fam_geo.csv"), "language_id")
    atlas = _rows(ATLAS_LANGUAGES, "iso639_3")
    editions = _editions(languoids)
    macrolanguages = {variety: by_iso[macro] for macro, variety in STANDARD_VARIETY.items()}
    varieties = [one for one in languoids if one["iso_639_3"] or one["level"] in ("language", "dialect")]
    datasets, regions = _datasets(by_iso), _regions(languoids)
    lineages: dict[str, int] = {}

    def usual_name(one: Languoid) -> str:
        return english.get(one["id"], [one["name"]])[0]

    def describe(one: Languoid, macro: Languoid) -> LanguageRecord:
        """`macro` is the macrolanguage whose standard variety the language is, or else the language itself."""
        iso, glottocode = one["iso_639_3"] or "", one["glottocode"] or ""
        name = SHOWN_NAMES.get(iso) or usual_name(macro if macro["iso_639_1"] else one)
        script = USUAL_SCRIPT.get(iso) or _script(one, entities) or ("" if macro is one else _script(macro, entities))
        ancestors = list(_ancestors(one, entities))
        lineage = places.get(glottocode, {}).get("lineage") or ", ".join(up["name"] for up in reversed(ancestors))
        index = lineages.setdefault(lineage, len(lineages))
        # Kanuri has two editions, and that of the macrolanguage is closed and empty.
        own = [editions[key] for key in (macro["iso_639_3"], iso) if key in editions]
        edition, articles = max(own, key=lambda found: found[1] or 0, default=("", None))
        place = _location(one, ancestors)
        region = regions.get(place[:2], "")
        return LanguageRecord(name, iso, glottocode, script, index, *place, edition, articles, datasets[iso], region)

    languages: dict[str, LanguageRecord] = {}
    entries: dict[str, str] = {}  # by qwanqwa's id
    for one in varieties:
        if (iso := one["iso_639_3"]) in READ_AS:
            continue
        macro = macrolanguages.get(iso, one)
        code, fields = one["iso_639_1"] or macro["iso_639_1"] or iso or one["glottocode"], describe(one, macro)
        if row := atlas.get(iso):
            code = row["code"]
            fields = fields._replace(glottocode=row["glottocode"], script=row["script"], wikipedia=row["wikipedia"])
            fields = fields._replace(wikipedia_articles=int(row["wikipedia_articles"]))
        languages[code], entries[one["id"]] = fields, code

    merged = {languages["sh"].glottocode: languages["sh"]}  # It is usually read as Croatian: see below.
    for iso, other in READ_AS.items():
        one, code = by_iso[iso], entries[by_iso[other]["id"]]
        if iso in STANDARD_VARIETY:
            name, variety = SHOWN_NAMES.get(other, usual_name(one)), usual_name(by_iso[other])
            note = f"{name} ({iso}) is a macrolanguage, taken as its standard variety, {variety} ({other})."
        else:
            name, taken = usual_name(one), languages[code].name
            note = f"{name} ({iso}) is taken as {taken} ({code}), since corpora seldom tell them apart."
        entries[one["id"]] = f"{code}\t{note}"
        if one["glottocode"]:
            # Apart from its name and Glottocode, it copies the record of the language that it is read as.
            merged[one["glottocode"]] = languages[code]._replace(name=usual_name(one), glottocode=one["glottocode"])

    codes = {
        code: entries[one["id"]]
        for one in varieties
        for code in (one["iso_639_1"], one["iso_639_2b"], one["iso_639_3"], one["glottocode"], _wikipedia_tag(one))
        if code
    }
    # Glottolog has no language Croatian, only a dialect, so ATLAS gives it the Glottocode of Serbo-Croatian.
    codes |= {row["glottocode"]: row["code"] for row in atlas.values()}
    retired: dict[str, list[str]] = defaultdict(list)
    for one in varieties:
        for code in {old["code"] for old in one["deprecated_codes"] or () if old["code"] not in codes}:
            retired[code].append(entries[one["id"]])
    names, main = _index_names(varieties, entries, english)
    overrides = {fold(name): [codes[iso]] for iso, name in SHOWN_NAMES.items() if iso not in macrolanguages}
    overrides |= {fold(name): [codes[iso] for iso in meant.split()] for name, meant in COMMON_NAMES.items()}
    families = {
        fold(label)
        for one in languoids
        if one["id"] not in entries
        for label in (one["name"], one["glottocode"], one["iso_639_5"])
        if label
    }
    subtags = {
        fold(label): subtag
        for one in entities.values()
        if (subtag := one.get("iso_15924") or one.get("country_code"))
        for label in (one["name"], subtag)
        if label
    }
    return Catalogue(
        languages={code: list(fields) for code, fields in languages.items()},
        merged={code: list(fields) for code, fields in merged.items()},
        lineages=list(lineages),
        codes=codes,
        retired=dict(sorted(retired.items())),
        names=names | overrides,
        aliases=sorted(names.keys() - main - overrides.keys()),
        families=sorted(families),
        scripts=sorted(one["iso_15924"] for one in entities.values() if one["__class__"] == "Script"),
        subtags=subtags | COMMON_SUBTAGS,
    )


def _editions(languoids: Iterable[Languoid]) -> dict[str, tuple[str, int | None]]:
    """The code and the number of articles of each Wikipedia, by the ISO 639-3 code of the language that it is in."""
    editions: dict[str, tuple[str, int | None]] = {}
    for one in languoids:
        if edition := one["wikipedia"]:  # qwanqwa assumes that an edition's code is ISO 639's, but a few are not.
            iso = EDITION_LANGUAGES.get(edition["code"]) or one["iso_639_3"]
            editions[iso] = edition["code"], edition["article_count"]
    return editions


def _datasets(by_iso: dict[str, Languoid]) -> Counter[str]:
    """How many data sets on the Hugging Face Hub are tagged with any code of each language, by its ISO 639-3 code."""
    counts = Counter[str]()
    for iso, one in by_iso.items():
        tags = [resource for resource in one["external_resources"] or () if resource["label"] == "Hugging Face"]
        counts[READ_AS.get(iso, iso)] += sum(tag["count"] for tag in tags)
    return counts


def _regions(languoids: list[Languoid]) -> dict[tuple[float | None, float | None], str]:
    """The part of a continent that each location is in: that of the nearest language with only one country."""
    import numpy as np  # Only a build needs it.

    parts = {
        f"region:{country}": name
        for continent in COUNTRIES.values()
        for name, countries in continent.items()
        for country in countries.split()
    }
    known = {}
    for one in languoids:
        countries = [place["target_id"] for place in one["relations"].get("spoken_in", ())]
        if one["latitude"] is not None and len(countries) == 1 and countries[0] in parts:
            is_siberian = countries == ["region:ru"] and not 0 < one["longitude"] < URALS_LONGITUDE
            known[one["latitude"], one["longitude"]] = "North Asia" if is_siberian else parts[countries[0]]
    points, names = np.array([_on_sphere(*place) for place in known]), list(known.values())
    places = {(one["latitude"], one["longitude"]) for one in languoids if one["latitude"] is not None}
    return {place: names[(points @ _on_sphere(*place)).argmax()] for place in places}


def _on_sphere(latitude: float, longitude: float) -> tuple[float, float, float]:
    north, east = math.radians(latitude), math.radians(longitude)
    return math.cos(north) * math.cos(east), math.cos(north) * math.sin(east), math.sin(north)


def _index_names(
    varieties: list[Languoid], entries: dict[str, str], english: dict[str, list[str]]
) -> tuple[dict[str, list[str]], set[str]]:
    """The entries that each name stands for, and the names that are usual enough to be resolved without a note.

    A name such as German is also that of some dialect, or an alternate name of another language. So each match has a
    rank, and the lowest wins: a language with an ISO 639-1 code comes before others, and a usual name before an
    alternate one.
    """
    usual_names: set[tuple[str, str]] = set()
    matches: dict[str, dict[str, int]] = defaultdict(dict)
    for one in varieties:
        usual, *others = english.get(one["id"], [one["name"]])
        own = [usual, one["name"]]
        bare = [re.sub(r" \(.*\)", "", name) if "(" in name else name for name in own]
        expected = [*own, *bare, one["endonym"]] if one["iso_639_1"] else [usual, bare[0]]
        usual_names |= {(fold(name), entries[one["id"]]) for name in set(expected) if name}
        if one["iso_639_1"]:
            ranks = [(0, own), (1, bare), (2, [*others, one["endonym"]])]
        elif one["iso_639_3"] or one["level"] == "language":
            ranks = [(1, own + bare), (3, [*others, one["endonym"]])]
        else:
            ranks = [(4, own)]
        for rank, names in ranks:
            for name in filter(None, dict.fromkeys(names)):
                matches[fold(name)].setdefault(entries[one["id"]], rank)
    best = {}
    for name, priorities in matches.items():
        by_code: dict[str, str] = {}
        lowest = min(priorities.values())
        for entry in sorted(entry for entry, rank in priorities.items() if rank == lowest):
            by_code.setdefault(entry.partition("\t")[0], entry)  # An entry without a note sorts first, and is kept.
        best[name] = list(by_code.values())
    return best, {name for name, entry in usual_names if entry in best.get(name, ())}


def _location(languoid: Languoid, ancestors: list[Languoid]) -> tuple[float | None, float | None, str]:
    """The latitude, the longitude, and the name of the ancestor that they are inherited from, if any.

    qwanqwa copies a language's location to its dialects, so a location that equals an ancestor's counts as inherited.
    """
    located = next((near for near in (languoid, *ancestors) if near["latitude"] is not None), None)
    if located is None:
        return None, None, ""
    place = located["latitude"], located["longitude"]
    owners = [up for up in ancestors if up["level"] != "family" and (up["latitude"], up["longitude"]) == place]
    owner = owners[-1] if owners else located
    return *place, "" if owner is languoid else owner["name"]


def _english_names(languoids: Iterable[Languoid]) -> dict[str, list[str]]:
    """The English names of each languoid, by qwanqwa's id, with the usual name first."""
    found = {}
    with zipfile.ZipFile(package_file("qwanqwa", "qq/data/names.zip")) as archive:
        for one in languoids:
            names = [name for name in json.loads(archive.read(f"{one['id']}.json")) if name["bcp_47_code"] == "en"]
            if names:
                names.sort(key=lambda name: not name["is_canonical"])
                found[one["id"]] = [name["name"] for name in names]
    return found


def _script(languoid: Languoid, entities: dict[str, Languoid]) -> str:
    """The usual script, which is Latin if that is one of several. A dialect with none has its language's."""
    for one in chain([languoid], (up for up in _ancestors(languoid, entities) if up["level"] != "family")):
        uses = one["relations"].get("uses_script", ())
        if len(uses) > 1:  # Drop historical scripts and romanizations.
            uses = [use for use in uses if use["metadata"].get("is_canonical")]
        if scripts := [code for use in uses if (code := entities[use["target_id"]]["iso_15924"]) not in NO_SCRIPTS]:
            script: str = "Latn" if "Latn" in scripts else scripts[0]
            return "Hani" if script == "Hant" else SCRIPT_SYNONYMS.get(script, script)
    return ""


def _ancestors(languoid: Languoid, entities: dict[str, Languoid]) -> Iterator[Languoid]:
    """The languoid's ancestors, from its parent up to the root."""
    while parents := languoid["relations"].get("parent"):
        yield (languoid := entities[parents[0]["target_id"]])


def _wikipedia_tag(languoid: Languoid) -> str:
    """The edition's code if it has a hyphen, as `zh-classical` has, which would otherwise be a tag for Chinese."""
    code: str = (languoid["wikipedia"] or {}).get("code") or ""
    return code if "-" in code else ""


def _rows(path: Path, key: str) -> dict[str, dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return {row[key]: row for row in csv.DictReader(file)}
