import json
import subprocess
import sys
import unicodedata
from collections import Counter

import pytest

from glotlab.order.permutations import Permuter
from glotlab.order.variants import Variant
from support import EUROPARL, clean, glotlab, sample_lines

LINES = sample_lines("cs", 300)


@pytest.fixture
def text(tmp_path):
    (tmp_path / "cs.txt").write_text("\n".join(LINES))
    return tmp_path / "cs.txt"


def test_perturb_prints_the_cleaned_permuted_text(text):
    def lines(*options):
        return glotlab("perturb", text, *options).stdout.splitlines()

    assert lines("--theta", 100) == clean(LINES)
    backwards = [" ".join(sentence.split()[::-1]) for sentence in clean(LINES)]
    assert lines("--theta", -100) == lines("--perturbation", "reverse") == backwards
    shuffled = lines("--theta", 0, "--seed", 1, "--language", "cs")
    assert [Counter(line.split()) for line in shuffled] == [Counter(line.split()) for line in backwards]
    assert shuffled == Permuter(Variant("mallows", 0.0, 1), "cs").permute_words(clean(LINES), "train")


def test_curve_gives_the_surprisal_tables_rows_without_torch(tmp_path):
    code = "import sys; from glotlab.cli.main import app; app(standalone_mode=False); assert 'torch' not in sys.modules"
    arguments = ["curve", EUROPARL / "en.txt.gz", EUROPARL / "cs.txt.gz", "--json", "--plot", tmp_path / "curves.pdf"]
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True)
    rows = json.loads(done.stdout)
    assert ",".join(rows[0]).startswith("language,learner,vocab_size,perturbation,unit,theta,seed,surprisal,")
    assert Counter(row["language"] for row in rows) == {"en": 9, "cs": 9}
    assert {row["sentences"] for row in rows} == {187}  # a tenth of the smaller
    english = {(row["perturbation"], row["theta"]): row["surprisal"] for row in rows[:9]}
    assert english["mallows", 0] > english["mallows", 2.5] > english["original", None]
    assert english["mallows", 0] > english["reverse", None] + 0.3
    assert (tmp_path / "curves.pdf").read_bytes().startswith(b"%PDF")


def test_neither_a_files_name_nor_how_it_was_saved_changes_its_curve(text, tmp_path):
    (other := tmp_path / "other.txt").write_text(unicodedata.normalize("NFD", "\r\n\r\n".join(LINES)), "utf-16")
    first, second = (glotlab("curve", file, "--theta", 0, "--seed", 0, "--seed", 1).stdout for file in (text, other))
    assert first.replace("cs   ", "other") == second
    assert [line.split()[2] for line in first.splitlines()] == ["order", "original", "θ", "reverse"]


@pytest.mark.slow
def test_curve_with_the_transformer(text):
    rows = json.loads(glotlab("curve", text, "--learner", "transformer", "--theta", 0, "--json").stdout)
    assert [row["learner"] for row in rows] == ["transformer"] * 3
    assert all(3 < row["surprisal"] < 6.9 for row in rows)  # guessing among 1,000 entries costs 6.9 nats


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["perturb", "cs.txt"], "give either --theta"),
        (["perturb", "cs.txt", "--theta", "nan"], "must be a number"),
        (["perturb", "cs.txt", "--perturbation", "hop"], "'hop' is not a perturbation"),
        (["perturb", "absent.txt", "--theta", "0"], "absent.txt: cannot be read: No such file"),
        (["perturb", "legacy.txt", "--theta", "0"], "legacy.txt: 298 of 300 lines do not decode. Set the `encoding`"),
        (["curve", "cs.txt", "--encoding", "klingon"], "--encoding is 'klingon'"),
        (["curve", "cs.txt", "small.txt"], "small.txt: too small: a curve needs 100 distinct sentences, and it has 20"),
        (["curve", "cs.txt", "--plot", "curve.doc"], "must end in .png"),
    ],
)
def test_bad_input_gets_one_line(text, arguments, message):
    (text.parent / "legacy.txt").write_text(
        "\n".join(["plain ascii"] * 2 + [f"čeština {i}" for i in range(298)]), "cp1250"
    )
    (text.parent / "small.txt").write_text("\n".join(LINES[:20]))
    done = glotlab(*arguments, cwd=text.parent)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert message in done.stderr


@pytest.mark.parametrize("language", ["mr", "bn", "ar"])
def test_curves_in_other_scripts(reference_data, language):
    rows = json.loads(glotlab("curve", reference_data / f"sib200/{language}.txt.gz", "--theta", 0, "--json").stdout)
    original, uniform, reverse = (row["surprisal"] for row in rows)
    assert uniform > max(original, reverse)


@pytest.mark.parametrize("language", ["zh", "th", "ja"])
def test_unsegmented_scripts_get_the_message(reference_data, language):
    done = glotlab("curve", reference_data / f"sib200/{language}.txt.gz")
    assert (done.returncode, done.stdout) == (1, "")
    assert "unsegmented" in done.stderr
