"""Read and write the pipeline's files. Every write is atomic."""

import hashlib
import json
import math
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from glotlab.errors import InputError
from glotlab.pipeline.paths import PLOTS
from glotlab.spreadsheets import escape_formulas

if TYPE_CHECKING:
    import pandas as pd

TEXT_COLUMNS = dict.fromkeys(["language", "source", "target", "hidden", "code", "family"], str)
PARTIAL = ".*.partial"


def write(path: str | Path, content: str | bytes | Iterable[bytes], *, durable: bool = False) -> None:
    """Write to a temporary file, and rename it. A `durable` file is flushed first, so that it survives a power cut."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = partial_name(path)
    try:
        with naming_file(path):
            if isinstance(content, str | bytes):
                partial.write_bytes(content.encode() if isinstance(content, str) else content)
            else:
                with partial.open("wb") as file:
                    file.writelines(content)
            if durable:
                with partial.open("ab") as file:
                    os.fsync(file.fileno())
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def naming_file(path: Path) -> Iterator[None]:
    """Add the file's name to the error of a failed write, which has none by itself."""
    try:
        yield
    except OSError as error:
        if not error.errno:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error


def partial_name(path: Path) -> Path:
    return path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")


def link(source: Path, destination: Path) -> None:
    """Make a hard link, which costs no disk, or else a copy."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    destination.unlink(missing_ok=True)
    try:
        destination.hardlink_to(source)
    except OSError:  # The source is on another file system, or on one with no hard links.
        write(destination, source.read_bytes())


def write_lines(path: str | Path, lines: Iterable[str]) -> None:
    write(path, "".join(f"{line}\n" for line in lines))


def write_json(path: str | Path, content: Mapping[str, object]) -> None:
    write(path, json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def write_metrics(path: str | Path, metrics: Mapping[str, float]) -> None:
    """Write six significant digits, and null for what could not be computed."""
    write_json(path, {name: float(f"{x:.6g}") if math.isfinite(x) else None for name, x in metrics.items()})


def write_table(path: str | Path, table: "pd.DataFrame", digits: int = 10) -> None:
    if Path(path).is_relative_to(PLOTS):  # People open these in spreadsheets, while stages read those under data/.
        table = escape_formulas(table)
    write(path, table.to_csv(index=False, lineterminator="\n", float_format=f"%.{digits}g"))


def require_file(path: str | Path) -> Path:
    """Return the path, or explain that an earlier stage's output is missing, as it can be after a partial pull."""
    if not Path(path).exists():
        raise InputError(f"{path} is missing. Fetch it with `dvc pull`, or make it with `dvc repro`")
    return Path(path)


def refuse_newer(path: Path, found: int, known: int) -> None:
    if found > known:
        raise InputError(
            f"{path} has format {found}, and this glotlab reads up to {known}. "
            "Use the newer glotlab that wrote it, or move it away"
        )


def read_text(path: str | Path) -> str:
    return require_file(path).read_bytes().decode()


def read_sentences(path: str | Path) -> list[str]:
    return read_text(path).split("\n")[:-1]


def read_json(path: str | Path) -> Any:
    try:
        return json.loads(require_file(path).read_bytes())
    except (json.JSONDecodeError, UnicodeError) as error:
        raise InputError(f"{path} is damaged ({error}). Delete it, and run `dvc pull` or `dvc repro`") from error


def read_table(path: str | Path, *, as_text: bool = False) -> "pd.DataFrame":
    """Only an empty cell counts as missing, since `nan` is a language. With `as_text`, every cell is a string."""
    import pandas as pd  # This takes half a second, which the stages that read no table are spared.

    dtype, missing = (str, []) if as_text else (TEXT_COLUMNS, [""])
    return pd.read_csv(require_file(path), dtype=dtype, keep_default_na=False, na_values=missing)


def files_in(path: Path) -> list[Path]:
    """The files under a folder at any depth, in order, or else the file itself."""
    return [file for file in (path, *sorted(path.rglob("*"))) if file.is_file()]


def sha256(path: str | Path) -> str:
    with require_file(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
