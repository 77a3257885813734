"""The stage `distances`, and the lexical overlaps that it measures on each language's text."""

import gzip
import unicodedata
from itertools import permutations

import numpy as np
import pytest
from scipy.spatial.distance import jaccard

from glotlab.errors import InputError
from glotlab.pipeline.distances import DistancesConfig, check_texts, texts
from glotlab.pipeline.files import read_table, write
from glotlab.pipeline.params import validate
from glotlab.scores.matrix import atlas_languages
from glotlab.text.vocabulary import OverlapConfig, lexicons, overlaps
from loopback import run_stage
from support import ROOT

UDHR = ROOT / "src/glotlab/resources/udhr"
SIZES = OverlapConfig(8000, 5000, 10000)


def sets_of(*lines, sizes=SIZES):
    return lexicons({"x": lines}, sizes)["x"].sets


def udhr(code):
    return gzip.decompress((UDHR / f"{code}.txt.gz").read_bytes()).decode().split("\n")


def section(folder, text="folder"):
    wikipedia = {"api": "http://127.0.0.1/{edition}", "articles": 1, "contact": None}  # so it is never asked
    return {"text": text, "folder": str(folder), "wikipedia": wikipedia, "sizes": vars(SIZES)}


def config(folder, text="folder"):
    return validate(section(folder, text), DistancesConfig)


@pytest.fixture
def folder(tmp_path):
    for code in "en", "fr", "ru":
        write(tmp_path / "text" / f"{code}.txt", "\n".join(udhr(code)[:12]))
    return tmp_path / "text"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("L'homme, en 1948: l’HOMME!", {"l", "homme", "en"}),
        ("मानवी अधिकारांचे संरक्षण।", {"मानवी", "अधिकारांचे", "संरक्षण"}),
        ("می\u200cشود\u200c", {"می\u200cشود"}),
        (unicodedata.normalize("NFD", "quyền 인권"), {"quyền", "인권"}),
        ("人権は、ＵＮの権", {"人", "権", "は", "un", "の"}),
        ("ที่มี", {"ที่", "มี"}),
        ("a \u0301 ❤\ufe0f", {"a"}),
    ],
)
def test_words_in_many_scripts(line, words):
    assert sets_of(line)["words"] == words


def test_sizes_keep_the_most_frequent():
    sets = sets_of("abcd abcd abcd xy", "xy z", sizes=OverlapConfig(259, 1, 2))
    assert sets["words"] == {"abcd", "xy"}
    assert sets["characters"] == {"a", "b", "c", "d", "ab", "bc", "cd", "abc", "bcd"}
    assert len(sets["subwords"]) == 1


def test_ties_favour_no_script_and_no_order_of_lines():
    words = ["".join(three) for letters in ("abcdefg", "бвгджзи") for three in permutations(letters, 3)]
    sizes = OverlapConfig(300, 100, 200)
    sets = sets_of(*words, sizes=sizes)
    assert sets == sets_of(*reversed(words), sizes=sizes)
    assert 70 < sum(map(str.isascii, sets["words"])) < 130


def test_overlaps_are_scipys_jaccard_and_follow_kinship():
    found = lexicons({code: udhr(code) for code in ("es", "pt", "tr", "he", "zh", "ja")}, SIZES)
    for measure, matrix in overlaps(found).items():
        sets = [lexicon.sets[measure] for lexicon in found.values()]
        member = np.array([[entry in own for entry in frozenset().union(*sets)] for own in sets])
        np.testing.assert_allclose(matrix, [[1 - jaccard(a, b) for b in member] for a in member])
        assert matrix[0, 1] > matrix[0, 2] > matrix[0, 3] == 0  # Hebrew shares no script, so not even the bytes count
        assert matrix[4, 5] > 0.02


def test_a_folder_may_mix_files_folders_and_splits(folder):
    write(folder / "de/a.txt", "eins")
    write(folder / "de/more/b.txt.gz", gzip.compress(b"zwei"))
    write(folder / "es.train.txt", "uno")
    write(folder / "es.test.txt", "dos")
    found = texts(config(folder), dict.fromkeys(["de", "es", "en", "ckb"], ""), folder)
    assert list(found) == ["de", "es", "en"]
    assert [sorted(found[code]) for code in ("de", "es")] == [["eins", "zwei"], ["dos", "uno"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the text of fr: it has no words"),
        (b"1948\n...\n", "the text of fr: it has no words"),
        ("déjà\nété\nlà\n".encode("cp1252"), "the text of fr: 3 lines are not UTF-8"),
        (b"1\tun\n2\tdeux\n3\ttrois\n", r"fr\.txt: the file is a table"),
    ],
)
def test_bad_text_names_the_cause(folder, content, message):
    write(folder / "fr.txt", content)
    with pytest.raises(InputError, match=message):
        lexicons(texts(config(folder), dict.fromkeys(["en", "fr", "ru"], ""), folder), SIZES)


def test_the_check_finds_what_it_can_before_any_work(folder, capsys):
    def refused(message, *arguments, codes=("en", "fr", "ru", "de")):
        with pytest.raises(InputError, match=message):
            check_texts(config(*arguments), codes)

    check_texts(config(UDHR), atlas_languages().index)
    check_texts(config(folder, "wikipedia"), ["en"])
    assert "will be skipped: distances.wikipedia.contact is not set" in capsys.readouterr().err
    assert texts(config(folder, "wikipedia"), {"en": "en"}, folder) == {}
    refused(r"distances\.folder: .*absent is not a folder", folder / "absent")
    refused("has text for 2 of the languages.* The codes are en, fr, de", folder, codes=["en", "fr", "de"])
    write(folder.parent / "elsewhere/a.txt", "eins")
    (folder / "de").symlink_to(folder.parent / "elsewhere")
    refused("DVC would miss changes behind the link", folder)
    write(folder / "de.txt", "eins")
    refused(r"has both de and de\.txt", folder)


def test_the_stage_leaves_a_language_out_of_what_it_lacks(tmp_path, monkeypatch, capsys):
    rows = ["no,nor,60,10,True,", "ckb,ckb,35,45,True,", "sv,,59,17,True,", "en,eng,,,True,", "de,deu,48,12,False,"]
    header = "code,iso639_3,latitude,longitude,included,wikipedia"
    write(tmp_path / "data/features/languages.csv", "\n".join([header, *rows]))
    run_stage("distances", tmp_path, monkeypatch, distances=section(UDHR))

    pairs = read_table(tmp_path / "data/distances/pairs.csv")
    assert list(pairs) == ["source", "target", "baseline", "measure", "value"]
    assert pairs["value"].between(0, 1).all()
    kept = {"lang2vec": ["no", "ckb", "en"], "uriel": ["no", "ckb"]}
    groups = pairs.groupby(["baseline", "measure"])
    assert groups.ngroups == 1 + 6 + 3
    for (baseline, _), part in groups:
        expected = permutations(kept.get(baseline, ["no", "sv", "en"]), 2)
        assert list(zip(part["source"], part["target"], strict=True)) == list(expected)
    words = pairs.query("baseline == 'words'").set_index(["source", "target"])["value"]
    assert words["no", "sv"] == words["sv", "no"] > words["no", "en"]
    assert read_table(tmp_path / "data/distances/texts.csv")["language"].tolist() == ["no", "sv", "en"]
    assert [line.rpartition("with no ")[2] for line in capsys.readouterr().err.splitlines()] == [
        "vector: sv",
        "vector or coordinates: sv, en",
        "text: ckb",
    ]
