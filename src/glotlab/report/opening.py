"""The few findings with which the page opens, and the rule that a run which is too small gets no verdicts."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from glotlab.report.topic import Answer, Claim, Topic, Verdict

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
