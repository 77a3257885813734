"""The report as one HTML file that needs no other."""

import base64
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

import jinja2

from glotlab.report.opening import Finding, candidates, opening
from glotlab.report.tables import Table
from glotlab.report.topic import Answer, Topic

RESOURCES = files("glotlab") / "resources/report"


@dataclass(frozen=True)
class Picture:
    """A figure as the page shows it, with its title and its note as text."""

    topic: str
    title: str
    note: str
    pdf: str  # the file to use in a paper
    size: tuple[int, int]
    png: bytes


@dataclass(frozen=True)
class Chapter:
    key: str  # its anchor on the page
    title: str
    introduction: str  # the name of a template
    scale: str
    sections: Sequence[tuple[Topic[Any], Answer]]
    comparison: Table
    example: Any = None  # what the introduction shows, with its numbers in the attribute `table`
    pictures: Mapping[str, Picture] = field(default_factory=dict)
    hashes: Mapping[str, str] = field(default_factory=dict)  # SHA-256 of each file that its models read
    credits: Mapping[str, bool] = field(default_factory=dict)  # whether it used each source of data in page.html
    texts: Sequence[str] = ()  # a credit for each further text that it used
    first_figure: str = ""  # the name of the figure that opens the page
    first_topics: Sequence[str] = ()  # the keys of the topics that it would have among the opening findings
    too_small: str = ""  # why it has no verdicts, if it has none

    @property
    def findings(self) -> list[Finding]:
        return [] if self.too_small else candidates(self.sections, self.first_topics)

    def figures_of(self, topic: Topic[Any], answer: Answer) -> list[str]:
        own = [name for name, picture in self.pictures.items() if picture.topic == topic.key]
        return [*(name for name in answer.see if name in self.pictures), *own]

    def tables(self) -> Iterator[Table]:
        yield from [self.example.table, self.comparison] if self.example else [self.comparison]
        for _, answer in self.sections:
            yield from answer.tables


@dataclass(frozen=True)
class Provenance:
    commit: str  # empty if there is none
    edited: Sequence[str]  # the code files that differ from it
    params: Mapping[str, Mapping[str, str]]  # section → key → value


def page(chapters: Sequence[Chapter], provenance: Provenance, citation: str | None = None) -> str:
    """`citation` credits the corpus or the scores that the user brought."""
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (RESOURCES / name).read_text("utf-8")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=_unbroken,
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    hashes = {path: digest for chapter in chapters for path, digest in chapter.hashes.items()}
    credits = {source for chapter in chapters for source, is_used in chapter.credits.items() if is_used}
    findings = opening({chapter.key: chapter.findings for chapter in chapters})
    return environment.get_template("page.html").render(
        chapters=chapters, findings=findings, provenance=provenance, hashes=hashes, credits=credits, citation=citation
    )


def _unbroken(value: object) -> object:
    """Keep `p = 0.01` on one line."""
    return re.sub(r"(?<=[pθ]) ([=<]) ", "\u00a0\\1\u00a0", value) if type(value) is str else value
