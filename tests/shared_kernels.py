"""Let all clones and temporary experiments share Numba's compiled code, which each would spend 15 seconds on."""

import hashlib
from pathlib import Path

from numba.core.caching import UserProvidedCacheLocator


class ByContent(UserProvidedCacheLocator):
    """Numba's own locator has a folder for each path. This one has a folder for each content of a source file."""

    @classmethod
    def get_suitable_cache_subpath(cls, py_file):
        return hashlib.sha256(Path(py_file).read_bytes()).hexdigest()
