"""Find the files that hold a language's text."""

import re
from dataclasses import dataclass
from pathlib import Path

from glotlab.errors import InputError

SPLIT_NAMES = {"train": "train", "test": "test"} | dict.fromkeys(["dev", "val", "valid", "validation"], "validation")
# Hidden files, and what treebanks and the `datasets` library keep beside their text.
NOT_TEXT = re.compile(
    r"\.|(readme|licen[sc]e|contributing|not-to-release|stats\.xml|eval\.log|(dataset_\w+|state|metadata)\.json)\b",
    re.IGNORECASE,
)
TEXT_SUFFIXES = r"(\.(txt|conllu|xml|zip))?(\.gz)?"
TABLE_SUFFIXES = "csv|tsv|json|jsonl|ndjson|parquet"
SUFFIXES = rf"(\.(txt|conllup?|xml|zip|{TABLE_SUFFIXES}))?(\.(gz|bz2|xz))?"


@dataclass(frozen=True)
class Source:
    """Either one body of text under the key `all`, or the user's own splits under their names."""

    path: Path
    parts: dict[str, list[Path]]


def find_source(folder: Path, language: str) -> Source:
    """`<language>.txt` and the like, a folder `<language>`, or `<language>.train.txt` and the other splits."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    entries = sorted(folder.iterdir())
    # Text comes first, since the table or the archive that it was taken from often lies beside it.
    for suffixes in TEXT_SUFFIXES, SUFFIXES:
        whole = [path for path in entries if re.fullmatch(re.escape(language) + suffixes, path.name)]
        split = rf"{re.escape(language)}[._-]({'|'.join(SPLIT_NAMES)}){suffixes}"
        splits = [path for path in entries if re.fullmatch(split, path.name)]
        if whole or splits:
            break
    if len(rivals := whole + splits[:1]) > 1:
        raise InputError(f"{folder} has both {rivals[0].name} and {rivals[1].name}: keep one")
    if not rivals:
        raise InputError(
            f"{folder} has no text for {language!r}. Expected {language}.txt, .conllu, .csv, .jsonl or the like, "
            f"compressed or not, or a folder {language}; or name its file in corpus.files"
        )
    return source_at(whole[0]) if whole else _own_splits(folder / f"{language}.*", splits)


def source_at(path: Path) -> Source:
    """A file; or a folder, whose files are splits if their names say so, and documents otherwise."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if not path.is_dir():
        return Source(path, {"all": [path]})
    files = [
        file
        for file in sorted(path.rglob("*"))
        if file.is_file() and not any(map(NOT_TEXT.match, file.relative_to(path).parts))
    ]
    if not files:
        raise InputError(f"the folder {path} is empty")
    files = [file for file in files if ".conllu" in file.suffixes] or files  # a treebank also ships as plain text
    if {"train", "test"} <= {_split_of(file) for file in files}:
        return _own_splits(path, files)
    return Source(path, {"all": files})


def _split_of(file: Path) -> str | None:
    """By the last such word in the file's name. The shards of a table may instead lie in a folder of that name."""
    names = [word for word in re.findall("[a-z]+", file.name.lower()) if word in SPLIT_NAMES]
    if not names and re.search(rf"\.({TABLE_SUFFIXES})\b", file.name):
        return SPLIT_NAMES.get(file.parent.name.lower())
    return SPLIT_NAMES[names[-1]] if names else None


def _own_splits(path: Path, files: list[Path]) -> Source:
    parts: dict[str, list[Path]] = {}
    for file in files:
        if not (split := _split_of(file)):
            raise InputError(f"{path} holds splits, but the name of {file.name} says neither train, dev nor test")
        parts.setdefault(split, []).append(file)
    if missing := {"train", "test"} - set(parts):
        raise InputError(f"{path} holds splits, but no {min(missing)} file")
    return Source(path, parts)
