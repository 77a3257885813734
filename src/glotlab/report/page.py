"""The report as one HTML file that needs no other."""

import base64
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.resources import files
from typing import Any

import jinja2

from glotlab.report.tables import Table
from glotlab.report.topic import Answer, Claim, Topic, Verdict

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
    def findings(self) -> list["Finding"]:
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


FINDINGS = 5


@dataclass(frozen=True)
class Finding:
    topic: Topic[Any]
    claim: Claim
    dissent: Sequence[Claim]  # the topic's other claims, where their verdict differs


def candidates(sections: Sequence[tuple[Topic[Any], Answer]], first: Sequence[str]) -> list[Finding]:
    """A finding for each topic that was not skipped. The topics whose keys are in `first` lead, in that order."""
    findings = []
    for topic, answer in sections:
        if claims := [claim for claim in answer.claims if claim.verdict != Verdict.SKIPPED]:
            main = next((claim for claim in claims if claim.plain), claims[0])
            dissent = [claim for claim in claims if claim.verdict not in (main.verdict, Verdict.UNTESTED)]
            findings.append(Finding(topic, main, dissent))
    places = {key: place for place, key in enumerate(first)}
    return sorted(findings, key=lambda finding: places.get(finding.topic.key, len(first)))


def opening(by_study: Mapping[str, Sequence[Finding]]) -> dict[str, Sequence[Finding]]:
    """The studies take turns until there are five findings."""
    turns = itertools.zip_longest(*([study] * len(findings) for study, findings in by_study.items()))
    taken = [study for turn in turns for study in turn if study][:FINDINGS]
    return {study: findings[: taken.count(study)] for study, findings in by_study.items()}


def shortfall(sizes: Mapping[str, tuple[float, int]]) -> str:
    """Why a run is too small for verdicts, or nothing. `sizes` has what the run has and the least that it needs."""
    short = [f"{size:,.0f} {noun}, of {least:,} needed" for noun, (size, least) in sizes.items() if size < least]
    return f"It has {'; and '.join(short)}." if short else ""


def without_verdicts(answer: Answer) -> Answer:
    """The words of a finding assert as much as its verdict does, so they go too. The tables keep the numbers."""
    kept, finding = (Verdict.SKIPPED, Verdict.UNTESTED), "This run is too small to judge."
    claims = [
        claim if claim.verdict in kept else Claim(claim.subject, Verdict.WITHHELD, finding) for claim in answer.claims
    ]
    return replace(answer, claims=claims)
