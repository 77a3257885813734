"""What `glotlab evaluate` prints."""

from collections.abc import Sequence
from pathlib import Path

from glotlab.api.evaluate import comparison_from
from glotlab.cli.lines import print_notes, say
from glotlab.cli.printing import decimals, interval, number, print_json, print_table_apart
from glotlab.transfer.ranker.comparison import Comparison
from glotlab.transfer.ranker.models import DEFAULT_NAME
from glotlab.transfer.tables.layout import TableLayout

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


def _print_differences(comparison: Comparison, places: dict[str, int]) -> None:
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


def _print_coverage(comparison: Comparison, digits: int) -> None:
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
