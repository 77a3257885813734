"""`glotlab rank` and `glotlab choose`."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from glotlab.api.ranking import Question, choice_for, comparison_from, ranking_for, similarities_of, split_languages
from glotlab.cli.options import once
from glotlab.cli.printing import (
    decimals,
    evidence_sentences,
    interval,
    number,
    print_json,
    print_notes,
    print_table,
    print_table_apart,
    say,
)
from glotlab.ranking.baselines import DEFAULT_NAME
from glotlab.ranking.cross_validation import ModelComparison
from glotlab.ranking.pilots import PILOT_ORIGIN
from glotlab.ranking.tasks import PRETRAINING, TASKS
from glotlab.scores.layout import TableLayout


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


PAIR_HEADINGS = ["measure", "similarity", "closer than", "evidence"]


def print_similarities(languages: Sequence[str], *, as_json: bool) -> None:
    table = similarities_of(languages)
    about, table.attrs = {str(key): value for key, value in table.attrs.items()}, {}
    print_notes(about["notes"])
    if as_json:
        print_json({"similarities": table.to_dict("records"), **about})
        return

    names = {language["code"]: f"{language['name']} ({language['code']})" for language in about["languages"]}
    for language in about["languages"]:
        say(f"{names[language['code']]}. {evidence_sentences(language['evidence'])}", "  ")
    for (first, second), pair in table.groupby(["first", "second"], sort=False):
        print()
        say(f"{names[first]} and {names[second]}")
        print_table(PAIR_HEADINGS, list(map(_cells, pair.to_dict("records"))), "<>>~")
    print()
    say(
        "A similarity is 1 at most, and each measure has its own scale. So read it by `closer than`: the share of "
        f"pairs that are less alike, among {about['reference']}."
    )


def _cells(row: Mapping[Any, Any]) -> list[str]:
    is_named = row["database"][0].isupper()  # Only a database has a proper name.
    return [
        f"{row['measure']} ({row['database']})" if is_named else row["measure"],
        "unknown" if math.isnan(row["similarity"]) else number(row["similarity"], 2),
        # The share is rounded down, so that 100% means all pairs.
        "" if math.isnan(row["closer_than"]) else f"{math.floor(100 * row['closer_than'])}%",
        row["evidence"],
    ]


HEADINGS = {"ndcg3": "NDCG@3", "spearman": "Spearman", "regret": "regret", "rho": "ρ", "r2": "R²"}
LEGEND = (
    "NDCG@3 is 1 when a model's first three sources are the best three, in order. Spearman compares its order of a "
    "target's sources with the true one. Regret is the score that is lost by taking its first source instead of the "
    "best. ρ is Pearson's correlation of the predictions with the scores."
)


def print_comparison(file: Path | None, layout: TableLayout, models: Sequence[str], *, as_json: bool) -> None:
    comparison = comparison_from(file, layout, names=models)
    print_notes(comparison.notes)
    summary = comparison.summary()
    if as_json:
        print_json(summary)
        return

    digits = decimals(comparison.predictions["score"]) + 1
    places = dict.fromkeys(HEADINGS, 3) | {"regret": digits}
    title = file or "ATLAS's scores for the transfer paper's 24 languages"
    direction = f"{'Lower' if comparison.lower_is_better else 'Higher'} scores are taken as better."
    say(f"{title}: {summary['pairs']:,} pairs, {len(comparison.targets)} targets held out in turn. {direction}")
    rows = [
        [name, *(number(row[key], places[key]) for key in HEADINGS), interval(row["ndcg3_low"], row["ndcg3_high"], 3)]
        for name, row in summary["models"].items()
    ]
    print_table_apart(["model", *HEADINGS.values(), "NDCG@3, 95%"], rows, "<>>>>>>")
    if summary["differences"]:
        _print_differences(comparison, places)
    if comparison.reference == DEFAULT_NAME:
        _print_coverage(comparison, digits)
    say(LEGEND)


def _print_differences(comparison: ModelComparison, places: dict[str, int]) -> None:
    subject = f"The default, {DEFAULT_NAME}," if comparison.reference == DEFAULT_NAME else comparison.reference
    say(f"{subject} minus each other model, with paired 95% intervals over targets:")
    shown = ["ndcg3", "regret", "rho"]
    rows = [
        [
            name,
            *(
                f"{number(row[key], places[key])} ({interval(row[f'{key}_low'], row[f'{key}_high'], places[key])})"
                for key in shown
            ),
        ]
        for name, row in comparison.summary()["differences"].items()
    ]
    print_table_apart(["model", *(HEADINGS[key] for key in shown)], rows, "<>>>")


def _print_coverage(comparison: ModelComparison, digits: int) -> None:
    coverage, width = comparison.intervals["coverage"], number(comparison.intervals["width"], digits)
    say(f"The default's 90% intervals cover {coverage:.1%} of the held-out scores, and are {width} wide. By target:")
    rows = [
        [
            row["target"],
            str(row["pairs"]),
            f"{row['coverage']:.0%}",
            number(row["width"], digits),
            number(row["ndcg3"], 3),
        ]
        for row in comparison.targets.to_dict("records")
    ]
    print_table_apart(["target", "pairs", "covered", "width", "NDCG@3"], rows, "<>>>>")
