"""Print the results of `glotlab.rank`, `choose`, `compare` and `evaluate`, as text or as JSON.

Each result is a data frame, whose `attrs` hold the rest of what is printed.
"""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from glotlab.cli.printing import (
    decimals,
    evidence_sentences,
    interval,
    number,
    print_json,
    print_table,
    print_table_apart,
    say,
)
from glotlab.ranking.choice import OWN_DATA
from glotlab.ranking.pilots import PILOT_ORIGIN
from glotlab.ranking.tasks import PRETRAINING, TASKS
from glotlab.transfer.evidence import measure_title, similarity_matrices

MATRIX_COLUMNS = 10
MEASURE_HEADINGS = {"ndcg3": "NDCG@3", "spearman": "Spearman", "regret": "regret", "rho": "ρ", "r2": "R²"}
NEW_SOURCE = "new source"
LEGEND = (
    "NDCG@3 is 1 when a model's first three sources are the best three, in order. Spearman compares its order of a "
    "target's sources with the true one. Regret is the score that is lost by taking its first source instead of the "
    "best. ρ is Pearson's correlation of the predictions with the scores."
)


def _take_attrs(result: pd.DataFrame) -> dict[Any, Any]:
    """Remove and return a result's `attrs`, which pandas would otherwise copy at every operation on the frame."""
    attrs, result.attrs = result.attrs, {}
    return attrs


def print_ranking(ranked: pd.DataFrame, *, top: int, as_json: bool) -> None:
    """Print the first `top` sources. `ranked` has all of them, so that `top` does not change the number of decimals."""
    about = _take_attrs(ranked)
    published, notes = about.pop("published"), about.pop("notes")
    sources = ranked.assign(published=[published[code] for code in ranked["code"]]).head(top)
    if as_json:
        print_json(about | {"sources": sources.to_dict("records"), "notes": notes})
        return

    say(f"Sources for {about['name']} ({about['target']}). {about['scope']}")
    say(f"The advice rests on {about['rests_on']}")
    say(f"What is known of {about['name']}. {evidence_sentences(about['evidence'])}")

    digits = _score_decimals(ranked["score"], about["task"])
    origins = list(dict.fromkeys(origin for scores in sources["published"] for origin in scores))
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
    _print_filled_columns(headings, rows, f"><>><{'>' * len(origins)}~")
    _print_ending(sources, about)


def print_choice(sources: pd.DataFrame, *, as_json: bool) -> None:
    about = _take_attrs(sources)
    notes = about.pop("notes")
    if as_json:
        print_json(about | {"sources": sources.to_dict("records"), "notes": notes})
        return

    targets = pd.DataFrame(about["targets"])
    chosen = {row["code"]: f"{row['name']} ({row['code']})" for row in sources.to_dict("records")}
    say(f"Choose {', '.join(chosen.values())}. {about['scope']}")
    say(f"The advice rests on {about['rests_on']}")
    digits = _score_decimals(targets["score"], about["task"])
    rows = [
        [
            chosen[source],
            f"{row['name']} ({row['code']})",
            *_score_cells(row, digits),
            _loss_cell(row, digits),
        ]
        for source in chosen
        for row in targets[targets["source"] == source].to_dict("records")
    ]
    _print_filled_columns(["source", "serves", "score", "interval", "basis", "loss"], rows, "<<>><~")
    if (targets["loss"] > 0).any():
        say("The loss is what a target gives up against the best of all its sources.")
    if idle := [name for code, name in chosen.items() if code not in set(targets["source"])]:
        say(f"Fewer sources would do: no target needs {' or '.join(idle)}.")
    say("Each target is scored with one source. Nothing here predicts training on several at once.")
    if not about["optimal"]:
        say("There are too many sets to try them all. No swap of one source improves this one.")
    _print_ending(targets, about)


def _loss_cell(row: Mapping[Any, Any], digits: int) -> str:
    if row["best"] == row["source"]:
        return ""
    return (
        f"{row['best']} is better"
        if math.isnan(row["loss"])
        else f"{number(row['loss'], digits)} against {row['best']}"
    )


def _print_filled_columns(headings: list[str], rows: list[list[str]], alignments: str) -> None:
    """Print a table without its empty columns, such as the scores of sources that have only an order."""
    kept = [place for place, cells in enumerate(zip(*rows, strict=True)) if any(cells)]
    headings, *rows = ([cells[place] for place in kept] for cells in (headings, *rows))
    print_table_apart(headings, rows, "".join(alignments[place] for place in kept))


def _print_ending(rows: pd.DataFrame, about: Mapping[str, Any]) -> None:
    for sentence in about["guidance"]:
        say(sentence)
    print()
    _explain_basis(rows, about["task"])
    if "reasons" in rows:
        say("Reasons say why the model rates a source above average. They are patterns, and not causes.")
    if about["credits"]:
        say(f"The published scores are from {'; '.join(about['credits'])}.")


def _score_decimals(scores: "pd.Series[float]", task: str | None) -> int:
    """A task's scores are shown to a tenth of a percentage point."""
    if task in TASKS:
        return 1 if scores.max() > 1 else 3
    return 2 if task == PRETRAINING else decimals(scores)


def _score_cells(row: Mapping[Any, Any], digits: int) -> list[str]:
    if math.isnan(row["score"]):
        return ["", "", _basis(row)]
    shown = "" if row["low"] == row["high"] else interval(row["low"], row["high"], digits)
    return [number(row["score"], digits), shown, _basis(row)]


def _basis(row: Mapping[Any, Any]) -> str:
    if row["origin"].startswith(PILOT_ORIGIN):
        return str(row["origin"])
    return NEW_SOURCE if row["new_source"] else str(row["basis"])


def _explain_basis(rows: pd.DataFrame, task: str | None) -> None:
    """Say what each value in the table's `basis` column means."""
    own_run = "; the 90% interval is for a run of your own"
    with_interval = ", with a 90% interval" if rows["low"].notna().any() else ""
    weak = "ATLAS only estimated this pair" if task == PRETRAINING else "the published test set is tiny"
    if task == PRETRAINING:
        measured = "ATLAS trained this pair; the interval is its rounding"
    elif task and len(TASKS[task].tables) > 1:
        measured = f"the mean of the published scores, adjusted where a table lacks the source{own_run}"
    elif task:
        measured = f"the published score{own_run}"
    else:
        measured = "the table's own score, whose noise is unknown"
    meanings = {
        PILOT_ORIGIN: "your own score; with repeated runs, their mean and its 90% interval",
        "measured": measured,
        "adjusted": "not a measurement: some tables lack this pair, so the published score is moved to their level",
        "estimated": f"{weak}, so the score is our prediction{with_interval}",
        "predicted": f"our prediction{with_interval}",
        NEW_SOURCE: f"our prediction for a source that the table lacks{with_interval}",
        OWN_DATA: "the target's own training data, which counts as the best score in the table",
    }
    shown = {_basis(row).partition(",")[0] for row in rows.to_dict("records")}
    for basis, meaning in meanings.items():
        if basis in shown:
            say(f"{basis}: {meaning}.", "  ")


def print_similarities(table: pd.DataFrame, *, as_json: bool) -> None:
    about = _take_attrs(table)
    if as_json:
        print_json({"similarities": table.to_dict("records"), **about})
        return

    names = {language["code"]: f"{language['name']} ({language['code']})" for language in about["languages"]}
    for language in about["languages"]:
        say(f"{names[language['code']]}. {evidence_sentences(language['evidence'])}", "  ")
    print()
    if len(names) > 2:
        _print_matrices(table, names)
        return
    say(" and ".join(names.values()))
    rows = list(map(_similarity_cells, table.to_dict("records")))
    print_table(["measure", "similarity", "closer than", "evidence"], rows, "<>>~")
    print()
    say(
        "A similarity is 1 at most, and each measure has its own scale. So read it by `closer than`: the share of "
        f"pairs that are less alike, among {about['reference']}."
    )


def _print_matrices(table: pd.DataFrame, names: Mapping[str, str]) -> None:
    """The lower triangle of each measure's matrix, in parts if it is wide."""
    codes = list(names)
    for title, matrix in similarity_matrices(table, codes).items():
        values = matrix.to_numpy().tolist()
        cells = [
            [number(value, 2) if j < i else "" for j, value in enumerate(row[:-1])] for i, row in enumerate(values)
        ]
        for start in range(0, len(codes) - 1, MATRIX_COLUMNS):
            part = slice(start, start + MATRIX_COLUMNS)
            columns = codes[:-1][part]
            rows = [[names[codes[i]], *cells[i][part]] for i in range(start + 1, len(codes))]
            print_table([title, *columns], rows, "<" + ">" * len(columns))
            print()
    say(
        "A similarity is 1 at most, and each measure has its own scale, so compare only within a matrix. Some of "
        "URIEL's values are imputed. Name two languages, or give --json, to see the evidence."
    )


def _similarity_cells(row: Mapping[Any, Any]) -> list[str]:
    return [
        measure_title(row["measure"], row["database"]),
        "unknown" if math.isnan(row["similarity"]) else number(row["similarity"], 2),
        # The share is rounded down, so that 100% means all pairs.
        "" if math.isnan(row["closer_than"]) else f"{math.floor(100 * row['closer_than'])}%",
        row["evidence"],
    ]


def print_evaluation(figures: pd.DataFrame, file: Path | None, *, as_json: bool) -> None:
    about = _take_attrs(figures)
    models: dict[Any, Any] = figures.to_dict("index")
    if as_json:
        print_json(
            {key: about.pop(key) for key in ("pairs", "lower_is_better", "default")} | {"models": models} | about
        )
        return

    # The regret and the intervals' width are in the units of the scores. The other measures have no units.
    intervals = about["intervals"]
    in_score_units = max(3, decimals(pd.Series([0, *figures["regret_high"], intervals["width"]])))
    digits = dict.fromkeys(MEASURE_HEADINGS, 3) | {"regret": in_score_units}
    title = file or "ATLAS's scores for the transfer paper's 24 languages"
    direction = f"{'Lower' if about['lower_is_better'] else 'Higher'} scores are taken as better."
    say(f"{title}: {about['pairs']:,} pairs, {len(intervals['targets'])} targets held out in turn. {direction}")
    rows = [
        [
            name,
            *(number(row[key], digits[key]) for key in MEASURE_HEADINGS),
            interval(row["ndcg3_low"], row["ndcg3_high"], 3),
        ]
        for name, row in models.items()
    ]
    print_table_apart(["model", *MEASURE_HEADINGS.values(), "NDCG@3, 95%"], rows, "<>>>>>>")

    first = figures.index[0]
    if about["differences"]:
        subject = f"The default, {first}," if first == about["default"] else first
        say(f"{subject} minus each other model, with paired 95% intervals over targets:")
        _print_differences(about["differences"], digits)
    if first == about["default"]:
        _print_coverage(intervals, in_score_units)
    say(LEGEND)


def _print_differences(differences: Mapping[str, Mapping[str, float]], digits: Mapping[str, int]) -> None:
    def cell(row: Mapping[str, float], key: str) -> str:
        return f"{number(row[key], digits[key])} ({interval(row[f'{key}_low'], row[f'{key}_high'], digits[key])})"

    shown = ["ndcg3", "regret", "rho"]
    rows = [[name, *(cell(row, key) for key in shown)] for name, row in differences.items()]
    print_table_apart(["model", *(MEASURE_HEADINGS[key] for key in shown)], rows, "<>>>")


def _print_coverage(intervals: Mapping[str, Any], digits: int) -> None:
    coverage, width = intervals["coverage"], number(intervals["width"], digits)
    say(f"The default's 90% intervals cover {coverage:.1%} of the held-out scores, and are {width} wide. By target:")
    rows = [
        [target, str(row["pairs"]), f"{row['coverage']:.0%}", number(row["width"], digits), number(row["ndcg3"], 3)]
        for target, row in intervals["targets"].items()
    ]
    print_table_apart(["target", "pairs", "covered", "width", "NDCG@3"], rows, "<>>>>")
