"""`glotlab rank` and `glotlab choose`."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from glotlab.api.choose import choice_for
from glotlab.api.question import Question, split_languages
from glotlab.api.rank import ranking_for
from glotlab.cli.help import once
from glotlab.cli.lines import print_notes, say
from glotlab.cli.printing import decimals, evidence_sentences, interval, number, print_json, print_table_apart
from glotlab.transfer.ranker.scoring import PILOT_ORIGIN
from glotlab.transfer.ranker.tasks import PRETRAINING, TASKS
from glotlab.transfer.tables.layout import TableLayout


def question_from(
    tasks: list[str] | None,
    matrices: list[Path] | None,
    layout: TableLayout,
    pilots: list[Path] | None,
    only: list[str] | None,
    add: list[str] | None,
) -> Question:
    return Question(
        once("--task", tasks, "Ask about one task at a time"),
        once("--matrix", matrices, "Join tables of one scale into one file, or give your own runs with --pilots"),
        layout,
        once("--pilots", pilots, "Put all the runs in one file"),
        split_languages("only", only),
        split_languages("add", add),
    )


def print_ranking(target: str, question: Question, *, top: int, as_json: bool) -> None:
    advice, summary = ranking_for(target, question)
    sources = advice.sources.head(top)
    print_notes(advice.notes)
    if as_json:
        print_json(summary | {"sources": sources.to_dict("records"), "notes": advice.notes})
        return

    say(f"Sources for {advice.target.name} ({advice.code}). {summary['scope']}")
    say(f"The advice rests on {summary['rests_on']}")
    say(f"What is known of {advice.target.name}. {evidence_sentences(summary['evidence'])}")

    digits = _digits(advice.sources["score"], summary["task"])
    origins = list(dict.fromkeys(origin for published in sources["published"] for origin in published))
    rows = [
        [
            str(place),
            f"{row['name']} ({row['code']})",
            *_score_cells(row, digits),
            *(number(row["published"][one], digits) if one in row["published"] else "" for one in origins),
            row["reasons"],
        ]
        for place, row in enumerate(sources.to_dict("records"), start=1)
    ]
    headings = ["", "source", "score", "interval", "basis", *origins, "reasons"]
    print_table_apart(headings, rows, f"><>><{'>' * len(origins)}~")
    _print_ending(sources, summary)


def print_choice(targets: Sequence[str], count: int, question: Question, *, as_json: bool) -> None:
    choice, summary = choice_for(split_languages("targets", targets), count, question)
    print_notes(choice.notes)
    if as_json:
        print_json(summary | {"sources": choice.sources.to_dict("records"), "notes": choice.notes})
        return

    chosen = {row["code"]: f"{row['name']} ({row['code']})" for row in choice.sources.to_dict("records")}
    say(f"Choose {', '.join(chosen.values())}. {summary['scope']}")
    say(f"The advice rests on {summary['rests_on']}")
    digits = _digits(choice.targets["score"], summary["task"])
    rows = [
        [
            chosen[source],
            f"{row['name']} ({row['code']})",
            *_score_cells(row, digits),
            f"{number(row['loss'], digits)} against {row['best']}" if row["best"] != source else "",
        ]
        for source in chosen
        for row in choice.targets[choice.targets["source"] == source].to_dict("records")
    ]
    print_table_apart(["source", "serves", "score", "interval", "basis", "loss"], rows, "<<>><~")
    if (choice.targets["best"] != choice.targets["source"]).any():
        say("The loss is what a target gives up against the best of all its sources.")
    if idle := [name for code, name in chosen.items() if code not in set(choice.targets["source"])]:
        say(f"Fewer sources would do: no target needs {' or '.join(idle)}.")
    say("Each target is scored with one source. Nothing here predicts training on several at once.")
    if not choice.is_optimal:
        say("There are too many sets to try them all. No swap of one source improves this one.")
    _print_ending(choice.targets, summary)


def _print_ending(rows: pd.DataFrame, summary: Mapping[str, Any]) -> None:
    for sentence in summary["guidance"]:
        say(sentence)
    print()
    _explain(rows, summary["task"])
    if "reasons" in rows:
        say("Reasons say why the model rates a source above average. They are patterns, and not causes.")
    if summary["credits"]:
        say(f"The published scores are from {'; '.join(summary['credits'])}.")


def _digits(scores: "pd.Series[float]", task: str | None) -> int:
    """A task's scores are shown to a tenth of a percentage point."""
    if task in TASKS:
        return 1 if scores.max() > 1 else 3
    return 2 if task == PRETRAINING else decimals(scores)


def _score_cells(row: Mapping[Any, Any], digits: int) -> list[str]:
    has_interval = row["low"] < row["high"] or math.isnan(row["low"])
    basis = row["origin"] if row["origin"].startswith(PILOT_ORIGIN) else row["basis"]
    return [number(row["score"], digits), interval(row["low"], row["high"], digits) if has_interval else "", basis]


def _explain(rows: pd.DataFrame, task: str | None) -> None:
    """Say what each basis in the table means."""
    if task == PRETRAINING:
        measured = "ATLAS trained this pair; the interval is its rounding"
    elif task and len(TASKS[task].tables) > 1:
        measured = "the mean of the published scores, adjusted where a table has the target but lacks the source"
    elif task:
        measured = "the published score"
    else:
        measured = "the table's own score, whose noise is unknown"
    meanings = {
        PILOT_ORIGIN: "your own score; with repeated runs, their mean and its 90% interval",
        "measured": measured,
        "adjusted": "not a measurement: some tables lack this pair, so the published score is moved to their level",
        "estimated": "ATLAS only estimated this pair, so the score is our prediction, with a 90% interval",
        "predicted": "our prediction, with a 90% interval",
    }
    shown = set(rows["basis"].mask(rows["origin"].str.startswith(PILOT_ORIGIN), PILOT_ORIGIN))
    for basis, meaning in meanings.items():
        if basis in shown:
            say(f"{basis}: {meaning}.", "  ")
