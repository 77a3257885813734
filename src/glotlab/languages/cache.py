"""Keep the catalogue in the user's cache folder: it takes seconds to build, and a tenth of one to load."""

import gzip
import hashlib
import json
import zlib
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path

from glotlab.languages import catalogue, conventions
from glotlab.languages.catalogue import ATLAS_LANGUAGES, Catalogue, build_catalogue


def cache_file() -> Path:
    """The name holds a hash of all that the catalogue is built from, so that a stale file is never found."""
    digest = hashlib.sha256(f"{version('qwanqwa')} {version('urielplus')}".encode())
    for source in catalogue.__file__, conventions.__file__, ATLAS_LANGUAGES:
        digest.update(Path(source).read_bytes())
    return user_cache_path("glotlab") / f"languages-{digest.hexdigest()[:16]}.json.gz"


@cache
def load_catalogue() -> Catalogue:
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
