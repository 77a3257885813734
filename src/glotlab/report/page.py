"""The report as one HTML file that needs no other."""

import base64
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files

import jinja2
from PIL import Image

from glotlab.errors import InputError
from glotlab.report.answers import Answer
from glotlab.report.example import Example
from glotlab.report.tables import Table

RESOURCES = files("glotlab") / "resources/report"


@dataclass(frozen=True)
class Chapter:
    key: str  # the folder of its figures
    title: str
    scale: str
    answers: Sequence[Answer]
    comparison: Table
    figures: Mapping[str, bytes]  # as PNG, from `style.render`


@dataclass(frozen=True)
class Provenance:
    commit: str  # empty if there is none
    edited: Sequence[str]  # the code files that differ from it
    params: Mapping[str, Mapping[str, str]]  # section → key → value
    hashes: Mapping[str, str]
    data: frozenset[str]  # what to credit: europarl, atlas, wals, udhr, wikipedia


@dataclass(frozen=True)
class Picture:
    title: str
    note: str
    uri: str
    size: tuple[int, int]


def page(order: Chapter, transfer: Chapter, example: Example, provenance: Provenance) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (RESOURCES / name).read_text("utf-8")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=_unbroken,
    )
    environment.filters["picture"] = _picture
    return environment.get_template("page.html").render(
        order=order, transfer=transfer, example=example, provenance=provenance
    )


def tables(order: Chapter, transfer: Chapter, example: Example) -> Iterator[Table]:
    yield example.table
    for chapter in order, transfer:
        yield chapter.comparison
        for answer in chapter.answers:
            yield from answer.tables


def _unbroken(value: object) -> object:
    """Keeps `p = 0.01` on one line."""
    return re.sub(r"(?<=[pθ]) ([=<]) ", "\u00a0\\1\u00a0", value) if type(value) is str else value


def _picture(png: bytes) -> Picture:
    """The figure without its title and note, which the page sets as text."""
    with Image.open(io.BytesIO(png)) as image:
        if "Body" not in image.info:
            raise InputError("a figure in plots/ was not drawn by this pipeline. Draw them again with `dvc repro`")
        top, bottom = map(int, image.info["Body"].split())
        body, content = image.crop((0, top, image.width, bottom)), io.BytesIO()
        body.save(content, "png")
        uri = f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}"
        return Picture(image.info["Title"], image.info["Description"], uri, body.size)
