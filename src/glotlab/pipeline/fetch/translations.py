"""Bible translations from the eBible corpus: those of the manifest, and any other by its id."""

import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urljoin

from glotlab.errors import InputError
from glotlab.pipeline.fetch.download import MIRROR, DownloadConfig, DownloadError, Remote, fetch_to, read_manifest
from glotlab.pipeline.files import sha256
from glotlab.text.verses import TRANSLATION_ID

FOLDER = "ebible"  # Its name in a mirror, and among the work store's downloads.


class Translation(NamedTuple):
    id: str  # eBible's, such as engwebp
    remote: Remote
    terms: str  # Empty if the manifest does not give them.


def wanted_translations(config: DownloadConfig, languages: Iterable[str]) -> dict[str, Translation]:
    """A name that the manifest lacks is taken for the id of a translation that lies beside those of the manifest."""
    listed = {language: _translation(*row) for language, row in read_manifest(config).items()}
    if not listed or not all(one.remote.url.endswith(".txt") for one in listed.values()):
        raise InputError(f"{config.manifest} lists no eBible files. Name src/glotlab/resources/ebible.tsv")
    known, beside = {one.id: one for one in listed.values()} | listed, next(iter(listed.values())).remote.url
    wanted = {}
    for name in languages:
        if name not in known and not TRANSLATION_ID.fullmatch(name):
            raise InputError(
                f"{config.manifest} has no {name!r}. In `languages`, write the id of a translation at eBible.org in "
                "its place, such as spablm, or name its file in corpus.files"
            )
        wanted[name] = known.get(name) or _translation(urljoin(beside, f"{name}.txt"))
    return wanted


def fetch_translations(translations: Mapping[str, Translation], downloads: Path) -> dict[str, Path]:
    """Each language's file, which is kept in `downloads` and checked on every call if its hash is known."""
    files = {language: downloads / one.remote.mirrored_as for language, one in translations.items()}
    for language, (name, remote, _) in translations.items():
        try:
            fetch_to(remote, files[language])
        except DownloadError as error:
            lacking = [one.id for other, one in translations.items() if not one.remote.is_at(files[other])]
            raise InputError(
                f"the translation {name} could not be fetched: {error}. "
                f"{'' if remote.digest else 'Check that eBible.org has a translation with this id. '}"
                f"Without a network, save {remote.url} as {files[language]}, or set {MIRROR} to a folder or an "
                f"address that has it as {remote.mirrored_as}, gzipped or not. Still to fetch: {', '.join(lacking)}"
            ) from error
        if not remote.digest:
            print(
                f"warning: {name} is not in download.manifest, so its hash is not checked and its terms are not "
                f"known. Read them at eBible.org. The file is kept as {files[language]}, and its SHA-256 is "
                f"{sha256(files[language])}",
                file=sys.stderr,
            )
    return files


def _translation(url: str, size: int | None = None, digest: str = "", terms: str = "") -> Translation:
    file = url.rsplit("/", 1)[-1]
    return Translation(file.removesuffix(".txt"), Remote(url, size, digest, name=f"{FOLDER}/{file}"), terms)
