"""A function or a class in one of the user's own files, named as `FILE.py:NAME`.

Only what the user names, in `params.yaml`, on the command line or in Python, may come here. A name that was read from a
checkpoint never does, so that scoring with someone else's checkpoint runs none of their code.
"""

import hashlib
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from glotlab.errors import InputError
from glotlab.fingerprints import imported_files

REFERENCE = re.compile(r"(?P<file>.+\.py):(?P<name>[^\W\d]\w*)")


@dataclass(frozen=True)
class UserCode:
    """A named function or class with its file's content, so that it also runs on a worker that cannot see the file."""

    path: Path
    source: bytes
    name: str

    @classmethod
    def read(cls, reference: str) -> "UserCode":
        if not (parts := REFERENCE.fullmatch(reference)):
            raise InputError(f"{reference!r} is not a file and a name in it, as in rules.py:my_rule")
        try:
            return cls(Path(parts["file"]), Path(parts["file"]).read_bytes(), parts["name"])
        except OSError as error:
            raise InputError(f"{parts['file']} cannot be read: {error.strerror}") from error

    def __str__(self) -> str:
        """The name in tables, which leaves out the file's folder."""
        return f"{self.path.name}:{self.name}"

    def files(self) -> list[Path]:
        """The file, and then the modules and packages beside it that it imports, at any depth."""
        folder = self.path.parent

        def beside(name: str) -> list[Path]:
            top = name.partition(".")[0]
            return [file for file in (folder / f"{top}.py", *sorted((folder / top).rglob("*.py"))) if file.is_file()]

        return [file for file in imported_files([self.path], beside) if file.suffix == ".py"]

    def load(self) -> Callable[..., Any]:
        """Run the file once in this process. It can import the files beside it, as a script can."""
        name = f"glotlab_user_{hashlib.sha256(self.source).hexdigest()[:16]}"
        if name not in sys.modules:
            module = sys.modules[name] = ModuleType(name)
            module.__file__ = str(self.path)
            if (folder := str(self.path.resolve().parent)) not in sys.path:
                sys.path.append(folder)
            try:
                with users_faults(str(self.path)):
                    exec(compile(self.source, self.path, "exec"), vars(module))
            except InputError:
                del sys.modules[name]
                raise
        found: Callable[..., Any] | None = getattr(sys.modules[name], self.name, None)
        if found is None or not callable(found):
            raise InputError(f"{self.path} has no function or class named {self.name}")
        return found


@contextmanager
def users_faults(what: str) -> Iterator[None]:
    """Turn an exception in the user's code into a message that names the line at which it was raised."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if not re.search(r"[/\\](glotlab|site-packages|lib)[/\\]", frame.filename)]
        place = f" at line {own[-1].lineno} of {own[-1].filename}" if own else ""
        raise InputError(f"{what} failed{place}: {type(error).__name__}: {error}") from error
