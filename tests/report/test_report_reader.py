"""What a new reader meets: the opening, the languages' names, and the warnings about learners and small runs."""

import io
import itertools
import re
from dataclasses import replace

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from matplotlib.text import Text

from glotlab.errors import InputError
from glotlab.findings import Findings
from glotlab.pipeline.params import validate
from glotlab.pipeline.schema import ReportConfig
from glotlab.report import display_names
from glotlab.report.display_names import drawable_names, language_names
from glotlab.report.order.chapter import plot_tables
from glotlab.report.order.plots import looks_of, scatter_languages
from glotlab.report.page import Picture, main_findings, page
from glotlab.report.style import Drawing, canvas, render
from glotlab.verdicts import Verdict
from pages import NO_COMMIT, NO_VERDICTS, Parsed, drawings
from planted import chapter_of, order_run
from support import labels_of

BOTH = ("transformer", "ngram")
FOUR = ["en", "fr", "hu", "fi"]


@pytest.fixture(scope="module")
def named():
    run = order_run(FOUR, learners=BOTH)
    return replace(run, names=language_names(FOUR, {"fi": "suomi"}))


@pytest.fixture
def installed_fonts(monkeypatch):
    """The paths of the fonts that the system seems to have: none, until a test adds one."""
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: paths)
    monkeypatch.setattr(font_manager.fontManager, "ttflist", list(font_manager.fontManager.ttflist))
    display_names._installed_family.cache_clear()
    with mpl.rc_context():
        yield (paths := [])
    display_names._installed_family.cache_clear()


def test_the_page_opens_with_the_curves_and_five_findings_and_defines_its_terms_first(named):
    pictures = {"transformer_curves": Picture("disorder", "The curves", "", "", (1500, 700), b"")}
    html = page([replace(chapter_of(named), pictures=pictures, credits={"order": True})], NO_COMMIT, "Our <own> corpus")
    text, findings = Parsed(html).text, re.search(r'<ol class="findings">.*?</ol>', html, re.DOTALL)
    assert html.count("<img") == 1
    assert html.index("<img") < findings.start() < html.index('class="overview')
    assert findings[0].count("<li>") == 5
    assert (text.index("θ"), text.index("ΔS")) == (text.index("θ sets the shuffle"), text.index("ΔS is the surprisal"))
    assert all(credit in text for credit in ("Our <own> corpus", "ACL 2026, 2026.acl-long.1510"))
    assert not re.search(r"entries|told apart", text)


@pytest.mark.parametrize(("sizes", "taken"), [((9, 9), [3, 2]), ((1, 9), [1, 4]), ((9, 0), [5, 0]), ((1, 2), [1, 2])])
def test_the_studies_share_the_five_findings(sizes, taken):
    assert [
        len(own) for own in main_findings({"order": range(sizes[0]), "transfer": range(sizes[1])}).values()
    ] == taken


def test_the_opening_passes_over_what_was_skipped_and_shows_a_learner_that_disagrees():
    run = order_run(labels=labels_of((), (), {}), learners=BOTH)
    flipped = order_run(labels=labels_of((), (), {}), asymmetry=lambda i: -0.01 - i / 1000).learners
    findings = chapter_of(replace(run, learners={**run.learners, **flipped})).findings
    dissent = {found.topic.key: [(claim.subject, claim.verdict) for claim in found.dissent] for found in findings}
    assert (dissent["disorder"], dissent["asymmetry"]) == ([], [("N-gram", Verdict.OPPOSITE)])
    assert "sweep" in dissent
    assert "clusters" not in dissent


@pytest.mark.parametrize(
    ("gap", "verdict", "warning"),
    [
        (lambda i: 0.5, Verdict.OPPOSITE, "beats the transformer in 4 of 4 languages, by 0.50"),
        (lambda i: -0.2 if i else 0.3, Verdict.PARTLY, "beats the transformer in en, by 0.30"),
        (lambda i: 0.005, Verdict.OPEN, ""),  # The intervals hold zero.
        (lambda i: -0.2, Verdict.YES, ""),
    ],
)
def test_a_learner_that_loses_to_the_trigram_is_said_to_once(gap, verdict, warning):
    chapter = chapter_of(order_run(FOUR, learners=BOTH, gap=gap, with_losses=["transformer"]))
    answers, tables = {topic.key: answer for topic, answer in chapter.sections}, {t.name: t for t in chapter.tables()}
    [claim] = answers["competence"].claims
    assert (claim.verdict, warning in claim.detail) == (verdict, True)
    assert tables["transformer_languages"].frame.eval("`S(original)` - `N-gram S(original)`")[0] == pytest.approx(
        gap(0)
    )
    assert page([chapter], NO_COMMIT).count("Its curves show") == bool(warning)


@pytest.mark.parametrize("sentences", [(300, 200), (1600, 40)])
def test_a_run_that_is_too_small_awards_no_verdicts(sentences):
    chapter = chapter_of(order_run(FOUR, sentences=sentences))
    assert {claim.verdict.name for _, answer in chapter.sections for claim in answer.claims} == NO_VERDICTS
    text = Parsed(page([chapter], NO_COMMIT)).text
    assert re.search("gets no verdicts. It has (300 training|40 test) sentences", text)
    assert "lies above zero" not in text


def test_a_name_comes_from_the_user_then_the_catalogue_and_is_never_shared():
    codes = ["de", "quc", "stan1293", "en", "pt-BR", "Old Norse", "corpus_a", "fi"]
    assert list(language_names(codes, {"fi": "芬兰语", "xx": "unused"}).values()) == [
        *("German", "K'iche'", "English (stan1293)", "English (en)", "Portuguese (pt-BR)"),
        *("Old Norse", "corpus_a", "芬兰语"),
    ]


def test_readers_get_names_and_programs_keep_codes(named):
    tables = {table.name: table for table in chapter_of(named).tables()}
    for name in "transformer_languages", "vocabulary", "subwords", "competence":
        written = pd.read_csv(io.StringIO(tables[name].csv()))
        assert (list(written["Language"]), written.columns[-1]) == (FOUR, "Name")
        assert list(written["Name"]) == ["English", "French", "Hungarian", "suomi"]
        assert ("suomi &" in tables[name].latex(), "fi &" in tables[name].latex()) == (True, False)
    assert set(plot_tables(named)["curves"]["language"]) == set(FOUR)
    assert ("Entries" in tables["sweep"].csv(), "Entries" in tables["sweep"].latex()) == (True, False)
    assert not re.search("summary|did not ask", "".join(table.latex() for table in tables.values()))

    shown = named.for_figures()
    assert list(shown.looks.values()) == list(named.looks.values())
    texts = {text.get_text() for text in drawings(shown, "competence")["competence"].figure.findobj(Text)}
    assert (texts >= {"English", "suomi"}, texts & set(FOUR)) == (True, set())


def test_each_translation_is_credited(named):
    texts = pd.DataFrame({"language": FOUR, "translation": ["engwebp", "fraX", None, None]})
    texts = texts.assign(terms=["public domain", None, None, None], name=None, family=None, checked="yes")
    found = Findings({"aligned": 1.0, "verses": 1.0}, {"languages": texts})
    html = page([chapter_of(replace(named, found={**named.found, "texts": found}))], NO_COMMIT)
    assert re.findall("<li>(.*eBible.*)</li>", html) == [
        "English: engwebp, from eBible.org (public domain).",
        "French: fraX, from eBible.org (see its terms there).",
    ]


@pytest.mark.filterwarnings("error:Glyph")
def test_a_name_that_no_font_can_draw_gives_way_to_one_that_can_be_read(installed_fonts):
    names = {"zh": "中文", "he": "עברית", "日本語": "日本語", "甲乙": "甲乙"}
    assert list(drawable_names(names).values()) == ["Chinese", "עברית", "Japanese", "Language 4"]
    run = replace(order_run(list(names), labels_of((), (), {"zh": "汉藏"})), names=names)
    render(drawings(run.for_figures(), "subwords")["subword"])
    assert "中文" in page([chapter_of(run)], NO_COMMIT)


@pytest.mark.filterwarnings("error:Glyph")
def test_an_installed_font_draws_the_letters_that_the_default_lacks(installed_fonts, tmp_path):
    pen, builder = TTGlyphPen(None), FontBuilder(1000)
    pen.moveTo((0, 0)), pen.lineTo((500, 700)), pen.lineTo((1000, 0)), pen.closePath()
    builder.setupGlyphOrder([".notdef", "middle"])
    builder.setupCharacterMap({ord("中"): "middle"})
    builder.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "middle": pen.glyph()})
    builder.setupHorizontalMetrics(dict.fromkeys([".notdef", "middle"], (1000, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "Triangle", "styleName": "Regular", "psName": "Triangle"})
    builder.setupOS2(), builder.setupPost(), builder.save(path := str(tmp_path / "triangle.ttf"))
    installed_fonts.append(path)
    assert drawable_names({"zh": "中 a", "ja": "中日"}) == {"zh": "中 a", "ja": "Japanese"}
    (figure := canvas(1, 1)).subplots().text(0, 0.5, "中 a")
    assert b"Triangle" in render(Drawing(figure, "Title", "Note"), "pdf")


@pytest.mark.parametrize("name", ["", "two\nlines", "x" * 41])
def test_a_name_that_cannot_be_shown_is_refused(name):
    with pytest.raises(InputError, match=r"report\.names .* one line"):
        validate({"names": {"fi": name}, "citation": None}, ReportConfig, "report")


@pytest.mark.parametrize("seed", range(3))
def test_the_names_of_24_points_cover_neither_each_other_nor_a_point(seed):
    names = [f"Language {letter}" for letter in "abcdefghijklmnopqrstuvwx"]
    points = pd.DataFrame(np.random.default_rng(seed).normal(size=(24, 2)), columns=["x", "y"]).assign(language=names)
    ax = (figure := canvas(5, 4.8)).subplots()
    scatter_languages(ax, points, "x", "y", looks_of(names, {}))
    assert render(Drawing(figure, "", ""), "svg")  # This places the labels.
    boxes = [label.get_window_extent() for label in ax.texts]
    assert len(boxes) == 24
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert not any(box.count_contains(ax.transData.transform(points[["x", "y"]])) for box in boxes)
