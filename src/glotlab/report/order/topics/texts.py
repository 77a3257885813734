"""The study's languages with their names and families, and the credit for each translation."""

from glotlab.report.order.run import OrderRun
from glotlab.report.tables import Table, pick
from glotlab.report.topic import Answer, Claim, Topic, Verdict, skipped
from glotlab.report.wording import count, isolated, joined, listed, names

QUESTION = "Which languages and texts are these answers about?"
PAPER = "Ten European languages, in Europarl."
UNCERTAINTY = (
    "Each language has one text, so what differs between two languages may be their genre or their translators' style. "
    "A family that labels.families does not give is the root of Glottolog's lineage, which puts a creole with the "
    "language that gave it its words."
)
CREDIT = "The translations are from eBible.org, by way of the eBible corpus. Keep these terms with any text you share."
UNKNOWN_TERMS = "not known: see eBible.org"


def answer(run: OrderRun) -> Answer:
    if not (found := run.found.get("texts")):
        return Answer([skipped("", "its analysis has no list of texts")], "")
    table = found.tables["languages"]
    sizes = table["family"].value_counts()
    finding = f"This run has {count(len(table), 'language')}"
    finding += (
        f" in {count(len(sizes), 'family', 'families')}." if len(sizes) == table["family"].nunique(False) else "."
    )
    if found.metrics["aligned"]:
        finding += f" Their texts are aligned {'by verse' if found.metrics['verses'] else 'line by line'}."
    unchecked = table.loc[table["checked"] == "no", "translation"]
    detail = joined(
        f"The families are {listed(f'{isolated(name)} ({n})' for name, n in sizes.items())}." if len(sizes) else "",
        f"No published hash was at hand to check {names(unchecked)}." if len(unchecked) else "",
    )
    translated = table["translation"].notna()
    shown = table.assign(terms=table["terms"].astype(object).mask(translated & table["terms"].isna(), UNKNOWN_TERMS))
    shown["name"] = table["name"].mask(table["name"] == table["language"])
    headers = {"language": "Language", "name": "Taken as", "family": "Family", "word_order": "Word order"}
    frame = pick(shown, **headers, translation="Translation", terms="Terms")
    title, note = ("Languages, translations and their terms", CREDIT) if translated.any() else ("Languages", "")
    return Answer([Claim("", Verdict.UNTESTED, finding, detail)], UNCERTAINTY, [Table("texts", title, frame, note)])


TOPICS = [Topic("texts", QUESTION, PAPER, answer, place=99)]
