"""The report's page, figures and tables as files: whole, repeatable, and safe for any text."""

import base64
import csv
import io
import itertools
import re
import shutil
import subprocess
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex, to_rgb
from matplotlib.image import imread
from matplotlib.text import Text

from glotlab.errors import InputError
from glotlab.findings import Findings, Skip
from glotlab.fingerprints import imported_files
from glotlab.learners.registry import LEARNERS
from glotlab.order.permutations import Permuter
from glotlab.order.variants import Variant
from glotlab.pipeline import reporting
from glotlab.pipeline.files import write
from glotlab.pipeline.provenance import commit, edited_code, params_as_text
from glotlab.pipeline.results import ORDER, TRANSFER, read_findings, read_results, result_folders, write_findings
from glotlab.ranking.cross_validation import cross_validate
from glotlab.report.order import topics
from glotlab.report.order.chapter import TOPICS, example_sentence
from glotlab.report.order.plots import looks_of
from glotlab.report.page import Provenance, page
from glotlab.report.style import page_image, render
from glotlab.report.table_formats import Table
from glotlab.report.topic import topics_in
from glotlab.report.transfer.chapter import transfer_chapter
from glotlab.report.transfer.run import Scope, TransferRun
from pages import NO_COMMIT, NO_VERDICTS, Parsed, drawings
from planted import OFF, ORDER_TOPICS, chapter_of, order_run
from score_tables import CODES, related_table
from support import INLINE, ROOT, SAMPLE, labels_of, packaged_study
from transfer_runs import run_all

ODD = ["Old Norse", "N'Ko", "a_b$c$", "<b>", "_x", "עברית"]
SENTENCE = r"=1+1 <script>x</script> a&amp;b 100% \input{x} $\bad$ {{7*7}} [a]--b ~^#_ ?`"
ORDERS = dict.fromkeys(SAMPLE.labels.free, "free") | dict.fromkeys(SAMPLE.labels.fixed, "fixed")
# Machado, Oliveira and Fernandes 2009, at full severity, on linear RGB.
VISION = {
    "normal": np.eye(3),
    "protanopia": [[0.152286, 1.052583, -0.204868], [0.114503, 0.786281, 0.099216], [-0.003882, -0.048116, 1.051998]],
    "deuteranopia": [[0.367322, 0.860646, -0.227968], [0.280085, 0.672501, 0.047413], [-0.01182, 0.04294, 0.968881]],
    "tritanopia": [[1.255528, -0.076749, -0.178779], [-0.078411, 0.930809, 0.147602], [0.004733, 0.691367, 0.3039]],
}


@pytest.fixture(scope="module")
def odd():
    return order_run(ODD, labels_of(tuple(ODD[:3]), tuple(ODD[3:]), {}), learners=("transformer", "ngram"))


@pytest.fixture(scope="module")
def written(odd, tmp_path_factory):
    """One topic's figure, written as the stage does but in this process, over the files of an earlier run."""
    folder = tmp_path_factory.mktemp("figures")
    for stale in "plots/figures/stale.png", "plots/pdf/figures/stale.pdf":
        write(folder / stale, b"")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(reporting, "section", lambda *_: None)
        patch.setattr(reporting, "workers", lambda *_, **__: nullcontext(INLINE))
        reporting.write_figures(ORDER, [ORDER_TOPICS["learners"]], odd)
        pictures = reporting.read_pictures(ORDER)
    return SimpleNamespace(plots=folder / "plots", pictures=pictures)


@pytest.fixture(scope="module")
def chapter(odd, written):
    return replace(chapter_of(odd, sentence=SENTENCE), pictures=written.pictures, hashes={"<i>": "0"})


def pixels(content, kind):
    """RGB from 0 to 255. Matplotlib scales only a PNG to 1."""
    return (imread(io.BytesIO(content), kind)[..., :3] * (255 if kind == "png" else 1)).round().astype(int)


def test_the_page_needs_no_other_file_and_keeps_text_as_text(chapter):
    parsed = Parsed(html := page([chapter], Provenance("abc", ["src/<i>.py"], {"labels": {"labels.free": "[<i>]"}})))
    assert "img" in dict(parsed.tags)
    assert all(text in parsed.text for text in [*ODD, *SENTENCE.split(), "src/<i>.py", "[<i>]"])
    assert "script" not in dict(parsed.tags)
    links = [attributes[name] for _, attributes in parsed.tags for name in ("src", "href") if name in attributes]
    ids = [f"#{attributes['id']}" for _, attributes in parsed.tags if "id" in attributes]
    assert len(ids) == len(set(ids))
    assert [link for link in links if link not in ids and not link.startswith("data:")] == []
    assert not re.search(r"url\(|@import", html)
    assert "no git commit" in page([chapter], NO_COMMIT)


def test_the_page_has_the_whole_figure_and_the_file_adds_its_title_and_note(odd, written, chapter):
    html, drawing = page([chapter], NO_COMMIT), drawings(odd, "learners")["learners"]
    shown = pixels(base64.b64decode(re.search(r'image/webp;base64,([^"]+)', html)[1]), "webp")
    drawing.figure.savefig(plain := io.BytesIO(), format="png")
    assert np.abs(shown - pixels(plain.getvalue(), "png")).max() < 64
    assert list(written.pictures["learners"].size) == [shown.shape[1], shown.shape[0]]
    assert (shown[-40:] < 128).any()  # the legend
    assert " ".join(drawing.note.split()) in Parsed(html).text
    assert "This run: 1,600 sentences" in drawing.note

    assert [path.name for path in sorted(written.plots.rglob("*.*"))] == ["learners.png", "learners.pdf"]
    png = pixels((written.plots / "figures/learners.png").read_bytes(), "png")
    title, body, note = np.split(png, [60, 60 + len(shown)])
    assert np.abs(body - shown).max() < 8
    assert max(title.min(), note.min()) < 128


def test_a_third_learner_gets_its_own_figures_tables_and_captions(monkeypatch):
    @dataclass(frozen=True)
    class Lstm:
        title = "LSTM"

        def describe(self, *vocab_sizes):
            return f"LSTM over {max(vocab_sizes)} types"

    monkeypatch.setitem(LEARNERS, "lstm", Lstm)
    run = order_run(SAMPLE.languages[2:8], learners=("lstm", "ngram"), with_losses=["lstm"], experiments="lstm")
    figures, chapter = drawings(run, "disorder", "learning", "clusters", "prediction", "components"), chapter_of(run)
    own = {name: drawing for name, drawing in figures.items() if name.startswith("lstm_")}
    assert set(own) == {f"lstm_{kind}" for kind in ("curves", "learning", "clusters", "pls", "components")}
    assert "ngram_learning" not in figures
    for drawing in own.values():
        assert "LSTM" in drawing.title
        assert drawing.note.endswith("BPE vocabulary of 1,000, LSTM over 1000 types, 3 seeds.")
    assert list(chapter.comparison.frame) == ["Finding", "Paper", "LSTM", "N-gram"]
    assert "lstm_languages" in [table.name for table in chapter.tables()]
    assert "ΔS is the LSTM's" in chapter.example.table.note


def test_a_new_file_among_the_topics_is_found_and_comes_last(tmp_path, monkeypatch):
    source = "from glotlab.report.topic import Topic\nTOPICS = [Topic('added', 'Is it?', 'Not asked.', print)]\n"
    (tmp_path / "added.py").write_text(source)
    monkeypatch.setattr(topics, "__path__", [*topics.__path__, str(tmp_path)])
    assert [topic.key for topic in topics_in(topics)] == [*(topic.key for topic in TOPICS), "added"]


@pytest.mark.parametrize(
    ("stage", "own", "other"), [("figures", "order", "transfer"), ("transfer", "transfer", "order")]
)
def test_the_figures_of_a_study_depend_on_its_own_topics_only(stage, own, other):
    files, report = set(imported_files([ROOT / f"stages/{stage}.py"])), ROOT / "src/glotlab/report"
    assert set() < set(report.glob(f"{own}/topics/[!_]*.py")) <= files
    assert not any(file.is_relative_to(report / f"{other}/topics") for file in files)


@pytest.mark.parametrize(("study", "folder"), [(ORDER, "order_experiments"), (TRANSFER, "experiments")])
def test_a_further_experiment_is_found_on_disk(study, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fixed = {name: Path("data", name) for name in study.fixed}
    assert result_folders(study) == fixed
    write_findings(added := Path("data", folder, "added"), Findings({"rho": 0.5}))
    added.with_name("index.json").write_text("{}")
    assert result_folders(study) == fixed | {"added": added}
    found = read_results(study, without=fixed)
    assert found["added"].metrics == {"rho": 0.5}
    with pytest.raises(InputError, match="experiment absent are missing"):
        found["absent"]
    with pytest.raises(InputError, match=r"metrics\.json is missing"):
        read_results(study)


def test_skips_are_read_back_by_their_ids(tmp_path):
    write_findings(tmp_path, Findings({}, skips=(skips := {"leave_2": Skip("leave 2 out", "of a reason")})))
    assert read_findings(tmp_path).skips == skips


def test_a_language_has_one_colour_and_its_own_name_in_every_figure(odd):
    looks = looks_of(ODD, dict.fromkeys(ODD[:3], "free") | dict.fromkeys(ODD[3:], "fixed"))
    for name, drawing in drawings(odd).items():
        if name.endswith(("_breakdown", "_learning")):  # They show means over the languages.
            continue
        texts = drawing.figure.findobj(Text)
        assert all(any(language in text.get_text() for text in texts) for language in ODD), name
        assert not any(text.get_parse_math() for text in texts)
        lines = {(to_hex(line.get_color()), line.get_marker()) for ax in drawing.figure.axes for line in ax.lines}
        assert {(x.colour.lower(), x.marker) for x in looks.values()} <= lines, name


def test_a_figure_has_the_same_bytes_at_any_time(monkeypatch):
    run, files = order_run([r"$\bad$"], thetas=(1.0,), experiments=None), []
    for epoch in "1", "1000000000":
        monkeypatch.setenv("SOURCE_DATE_EPOCH", epoch)
        drawing = drawings(run, "disorder")["ngram_curves"]
        files.append({kind: render(drawing, kind) for kind in ("png", "pdf", "svg")})
        files[-1]["webp"] = page_image(drawing, files[-1]["png"])
    assert files[0] == files[1]


def test_a_pdf_embeds_one_truetype_font_and_says_what_run_it_shows(written):
    pdf = (written.plots / "pdf/figures/learners.pdf").read_bytes()
    assert (pdf.count(b"/FontFile2"), b"/Type3" in pdf) == (1, False)
    assert "This run: 1,600 sentences".encode("utf-16-be") in pdf


@pytest.mark.parametrize("vision", VISION)
def test_ten_languages_stay_apart_for_colour_blind_readers(vision):
    rgb = np.array([to_rgb(look.colour) for look in looks_of(SAMPLE.languages, ORDERS).values()] + [(1, 1, 1)])
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    to_xyz = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
    x, y, z = np.cbrt((linear @ np.transpose(VISION[vision])).clip(0, 1) @ to_xyz.T / to_xyz.sum(axis=1)).T
    lab = np.column_stack([116 * y - 16, 500 * (x - y), 200 * (y - z)])
    assert min(np.linalg.norm(a - b) for a, b in itertools.combinations(lab, 2)) > 20  # about 2 is just noticeable


def test_looks_ignore_the_order_of_the_languages_and_never_repeat():
    assert looks_of(SAMPLE.languages, ORDERS) == looks_of(SAMPLE.languages[::-1], ORDERS)
    many = [f"l{i}" for i in range(40)]
    for orders in {}, dict.fromkeys(many, "free"), dict.fromkeys(many[:7], "fixed"):
        assert len({look.colour for look in looks_of(many[:10], orders).values()}) == 10
        assert len({(look.colour, look.marker) for look in looks_of(many, orders).values()}) == 40


def test_the_sentence_is_shown_as_the_learner_saw_it():
    sentences = ["too short", "a b c d e f g h i j", "k l m n o p q r s t"]
    curves = order_run(["en", "fi"], thetas=SAMPLE.grid["ngram"].thetas).headline.tables["curves"]
    shown = example_sentence("fi", sentences, curves, 2)
    rows = shown.table.frame.set_index("Order")
    assert (len(rows), rows["Swaps"].iloc[[0, -1]].tolist()) == (9, [0, 45])
    assert rows.loc[["original", "reversed"], "Sentence"].tolist() == [sentences[1], sentences[1][::-1]]
    assert rows.loc["θ = 0", "ΔS"] == pytest.approx(0.32)
    for label, text in rows["Sentence"][1:-1].items():
        theta = float(label.removeprefix("θ = ").replace("−", "-"))
        assert text == Permuter(Variant("mallows", theta, 2), "fi").permute_words(sentences, "test")[1]
    assert (shown.direction, example_sentence("en", ["שלום לך 1"], curves, 0).direction) == ("ltr", "rtl")


def test_csv_keeps_text_and_gives_a_spreadsheet_nothing_to_run():
    frame = pd.DataFrame({"text": [*ODD, 'a,"b"\nc', "=1+1", "@x"], "value": -0.123456789})
    _, *rows = csv.reader(io.StringIO(Table("t", "T", frame).csv()))
    assert rows == [[text, "-0.123457"] for text in [*ODD, 'a,"b"\nc', "'=1+1", "'@x"]]


def test_latex_has_no_command_of_the_users():
    latex = Table("t", "T\n\\bad", pd.DataFrame({"a_b": [r"\input{x} 5% & $y$", "[a]"], "ρ": [-0.5, np.nan]})).latex()
    assert r"\textbackslash{}input\{x\} 5\% \& \$y\$ & $-$0.500 \\" + "\n{[}a] &  \\\\" in latex
    assert latex.startswith("% T \\bad\n")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles(tmp_path):
    long = Table("long", "Long", pd.DataFrame({"n": range(99), "text": "*[x]"}))
    body = "\n\n".join(table.latex() for table in [*chapter_of(order_run(ODD[:-1]), sentence=SENTENCE).tables(), long])
    head = r"\documentclass{article}\usepackage{booktabs,longtable}\begin{document}"
    (tmp_path / "all.tex").write_text(f"{head}\n{body}\\end{{document}}", "utf-8")
    done = subprocess.run(["pdflatex", "-halt-on-error", "all.tex"], cwd=tmp_path, capture_output=True, input=b"")
    assert done.returncode == 0, done.stdout.decode(errors="replace")[-2000:]


def test_parameters_lose_what_is_private():
    params = {
        "languages": ["no", "en"],
        "corpus": {"path": "corpora/news", "files": {"no": "/home/ann/no.txt", "en": "../../ann/en.txt"}},
        "cldf": {"wals": r"C:\Users\ann\wals", "grambank": "~/ann/cldf"},
        "distances": {"wikipedia": {"contact": "ann@example.invalid", "api": "http://ann.invalid", "articles": 5}},
        "run": {"cluster": {"address": "tcp://ann.invalid:8786"}},
    }
    assert params_as_text(params) == {
        "languages": {"languages": "[no, en]"},
        "corpus": {"corpus.path": "corpora/news", "corpus.files.no": "…/no.txt", "corpus.files.en": "…/en.txt"},
        "cldf": {"cldf.wals": "…/wals", "cldf.grambank": "…/cldf"},
        "distances": {"distances.wikipedia.articles": "5"},
    }


def test_the_commit_and_the_edits_to_its_code(tmp_path, monkeypatch):
    def git(*arguments):
        identity = ["-c", "user.name=tests", "-c", "user.email=tests@example.invalid"]
        return subprocess.run(["git", *identity, *arguments], check=True, capture_output=True, text=True).stdout

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DVC_EXP_BASELINE_REV", raising=False)
    git("init")
    (tmp_path / "src").mkdir()
    (tmp_path / "src/a.py").write_text("1")
    assert commit() == ""
    git("add", "-A")
    git("commit", "-m", "First")
    assert (commit(), edited_code(commit())) == (git("log", "--format=%H").strip(), [])
    for name in "src/a.py", "src/é b.py", "notes.txt":
        (tmp_path / name).write_text("2")
    assert edited_code(commit()) == ["src/a.py", "src/é b.py"]
    monkeypatch.setenv("PATH", "")
    assert commit() == ""


@pytest.mark.slow
def test_the_transfer_chapter_gives_the_papers_values_for_atlas_only(tmp_path):
    atlas, pages = packaged_study(6), {}
    own = replace(atlas, scores=atlas.scores.assign(orientation="own", measured=True))
    for scope, study in (Scope("figure", 186), atlas), (Scope("own", 186), own):
        run = TransferRun(run_all(study, tmp_path) | {"evaluate": OFF["evaluate"]}, scope)
        pages[scope.orientation] = Parsed(page([transfer_chapter(run, 200, 2000)], NO_COMMIT)).text
    for text in "0.7046", "0.4918", "The paper chose", "Forest, tuned on these folds":
        assert (text in pages["figure"], text in pages["own"]) == (True, False)
    assert pages["figure"].index("NDCG@3") == pages["figure"].index("NDCG@3 scores the three sources")
    assert pages["figure"].lower().index("regret") == pages["figure"].index("Regret is the best source's")
    assert pages["figure"].index("ρ") == pages["figure"].index("ρ is Pearson's")
    small = transfer_chapter(run, 5, 2000)
    assert {claim.verdict.name for _, answer in small.sections for claim in answer.claims} == NO_VERDICTS
    assert "It has 5 trees in a forest, of 50 needed." in Parsed(page([small], NO_COMMIT)).text
    assert not re.search("not in this run|it needs|Absent", "".join(table.latex() for table in small.tables()))
    for text in "ATLAS", "This run The paper", "The paper Not asked", "beside the answer of the paper":
        assert (text in pages["figure"], text in pages["own"]) == (True, False)
    assert "Forest, nested tuning" in pages["own"]
    assert not re.search(r"\b(nan|None)\b", pages["figure"] + pages["own"])


@pytest.mark.slow
def test_a_report_on_the_users_table_leads_with_the_ranker_and_names_what_the_forest_lacks(tmp_path):
    found, table = run_all(packaged_study(3), tmp_path), related_table(CODES[:6])
    evaluate = cross_validate(table, INLINE, names=["kernel_ranker", "no_features"]).findings()
    left_out, names = {"de": np.nan, "id": 0.5, "es": np.nan}, {"de": "German", "id": "Indonesian", "es": "Spanish"}
    run = TransferRun(found | {"evaluate": evaluate}, Scope("own", 186), names, left_out)
    chapter = transfer_chapter(run, 200, 2000)
    topic, answer = chapter.sections[0]
    assert [claim.subject.split(", ")[-1] for claim in answer.claims] == [
        "The ranker of glotlab rank",
        "on 3 languages",
    ]
    assert chapter.findings[0].claim == answer.claims[0]
    [(name, drawing)] = topic.figures(run.for_figures())
    bars = [bar.get_height() for bar in drawing.figure.axes[-1].patches]
    assert (name, bars) == (chapter.first_figure, sorted(evaluate.tables["targets"]["ndcg3"], reverse=True))

    for shown in chapter, transfer_chapter(replace(run, found=found | OFF), 200, 2000):
        opening = Parsed(page([shown], NO_COMMIT)).text.partition("Does typology")[0]
        assert "leaves out 3 of your 6 languages. Grambank lacks German and Spanish." in opening
        assert "excludes Indonesian (50%)" in opening
        assert ("set evaluate.enabled" in opening) == (shown is not chapter)
