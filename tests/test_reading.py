import gzip
import io
import unicodedata
import zipfile
from collections import Counter
from dataclasses import replace
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from glotlab.errors import InputError
from glotlab.text.corpus import load_corpus
from glotlab.text.reading import read_corpus
from support import SAMPLE, clean, conllu, sample_lines

CLEANING = SAMPLE.corpus.cleaning
SMALL = replace(SAMPLE.corpus, split=replace(SAMPLE.corpus.split, train=100, validation=10, test=20))
LINES = sample_lines("fr", 200)
TEXT = "\n".join(LINES) + "\n"


def load(tmp_path, content, name="text.txt", config=SMALL):
    (tmp_path / name).write_bytes(content)
    return load_corpus("xx", replace(config, files={"xx": str(tmp_path / name)}))


def xml(lines):
    body = "".join(f'<s id="{i}">{escape(line)}</s>\n' for i, line in enumerate(lines))
    return f'<?xml version="1.0" encoding="utf-8"?>\n<document><CHAPTER ID="1"><P>\n{body}</P></CHAPTER></document>'


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(zipfile.ZipInfo(name), text)
    return content.getvalue()


@pytest.mark.parametrize(
    ("line", "sentence"),
    [
        ("L’Europe, c'est  «nous» - 3,5 €!\n", "leurope cest nous 35 €"),
        ("E\u0301te\u0301 co\xadop\tok\r\n", "été coop ok"),
        ("one\u2028two\x85three\rfour\n", "one two three four"),
        ("for the group. - (FR) Madam President", "for the group madam president"),
        ("(EN) Thank you", "thank you"),
        ("nařízení (ES) č. 915", "nařízení es č 915"),
        ("null nan", "null nan"),
        ("it &apos;s &quot; İyi &quot; R&D <unk>", "it s iyi rd <unk>"),
        ('<s id="1">a \u200e b<br/>c\u200b \x1b[31mred\x1b[0m 1 < 2 > 0</s>', "a b c red 1 < 2 > 0"),
    ],
)
def test_cleaning(line, sentence):
    assert clean([line], CLEANING) == [sentence]


def test_cleaning_can_keep_case_and_punctuation():
    assert clean(["Yes, No."], replace(CLEANING, lowercase=False, strip_punctuation=False)) == ["Yes, No."]


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\ufffd"), max_size=20))
def test_cleaning_twice_changes_nothing_and_nfd_does_not_matter(text):
    line = "plain words come first here and outweigh the rest " + text
    once = clean([line], CLEANING)
    assert clean(once, CLEANING) == once
    assert clean([unicodedata.normalize("NFD", line)], CLEANING) == once


def test_every_line_is_kept_or_counted(tmp_path):
    junk = b'<SPEAKER ID=1 NAME="X">\n<P>\n\n...\nbad \xff byte\n' + b"word " * 81 + b"\n"
    plain, corpus = load(tmp_path, TEXT.encode()), load(tmp_path, junk + TEXT.encode())
    assert corpus.splits == plain.splits
    assert Counter(corpus.dropped) - Counter(plain.dropped) == {
        "markup": 2,
        "empty": 2,
        "undecodable": 1,
        "too_long": 1,
    }
    assert sum(corpus.dropped.values()) + sum(map(len, corpus.splits.values())) == 206


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.encode("utf-32"),
        ("\ufeff" + TEXT).encode("utf-16-be"),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\n\n").encode(),
        TEXT.rstrip().encode(),
        unicodedata.normalize("NFD", TEXT).encode(),
        conllu(LINES).encode(),
        conllu(LINES).replace("\n", "\r\n").encode("utf-16"),
        gzip.compress(("\n" + xml(LINES)).encode()),
        zipped(
            {"README": "Not text.", "Europarl/raw/fr/a.xml": xml(LINES[:50]), "Europarl/raw/fr/b.xml": xml(LINES[50:])}
        ),
        ("<CHAPTER ID=1>\n" + TEXT.replace("\n", "\n<P>\n")).encode(),
    ],
    ids=[
        "bom",
        "utf-16",
        "utf-32",
        "big-endian",
        "crlf",
        "blank lines",
        "no last newline",
        "nfd",
        "conllu",
        "conllu on windows",
        "xml",
        "opus zip",
        "statmt",
    ],
)
def test_ways_of_saving_give_the_same_splits(tmp_path, content):
    assert load(tmp_path, content).splits == load(tmp_path, gzip.compress(TEXT.encode()), "text.txt.gz").splits


def test_a_legacy_encoding_is_refused_until_it_is_named(tmp_path):
    content = TEXT.encode("cp1252", "ignore")
    with pytest.raises(InputError, match=r"text\.txt: .* do not decode.*`encoding`"):
        load(tmp_path, content)
    named = load(tmp_path, content, config=replace(SMALL, encoding="cp1252"))
    assert named == load(tmp_path, content, config=replace(SMALL, encoding={"xx": "cp1252"}))
    assert named == load(tmp_path, content.decode("cp1252").encode())


def test_utf8_is_not_garbled_by_a_legacy_encoding(tmp_path):
    with pytest.raises(InputError, match="is UTF-8, which cp1252 would garble"):
        load(tmp_path, TEXT.encode(), config=replace(SMALL, encoding="cp1252"))


def test_mostly_ascii_text_in_a_legacy_encoding_is_refused_too(tmp_path):
    lines = [f"line {i} of the {'café' if i % 50 == 0 else 'menu'}\n" for i in range(1000)]
    with pytest.raises(InputError, match="20 of 1,000 lines do not decode"):
        load(tmp_path, "".join(lines).encode("latin-1"))


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (b"", "a.txt", "is empty"),
        (b"<P>\n\n", "a.txt", "empty once cleaned.*1 markup, 1 empty"),
        (bytes(range(256)) * 9, "a.txt", "binary"),
        (gzip.compress(TEXT.encode())[:900], "a.txt.gz", "cannot be read"),
        ("人人生而自由，在尊严和权利上一律平等。\n".encode() * 300, "a.txt", "unsegmented"),
        (b"one\nword\neach\n", "a.txt", "single word"),
        (zipped({"a.txt": TEXT}), "a.zip", "not an OPUS corpus"),
        (zipped({"a.xml": xml(LINES)})[:-100], "a.zip", "cannot be read"),
        (zipped({"a.xml": xml(LINES)[:-20]}), "a.zip", r"a\.zip: a\.xml: the XML is not well formed"),
        (conllu(["a b"]).encode() + b"1\tc\n", "a.conllu", "line 4 is not CoNLL-U"),
        (b"# sent_id = 1\n1 a _ _ _ _ _ _ _ _\n", "a.conllu", "line 2 is not CoNLL-U"),
        (conllu(["a b", "c d"]).replace("\n\n", "\n").encode(), "a.conllu", "line 3 has the id 1 after 2"),
        (b"1\teng\tsome text\n" * 9, "a.tsv", "a table or JSON"),
        (b'{"text": "some text"}\n' * 9, "a.jsonl", "a table or JSON"),
        (b"too few\nlines here\n", "a.txt", "too small: 2 distinct"),
    ],
    ids=[
        "empty",
        "only markup",
        "binary",
        "truncated",
        "unsegmented",
        "word list",
        "other zip",
        "cut zip",
        "cut xml",
        "cut conllu",
        "spaced conllu",
        "conllu with no blank line",
        "tsv",
        "jsonl",
        "too small",
    ],
)
def test_unusable_files_say_why(tmp_path, content, name, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, content, name)


def test_segmented_chinese_is_accepted():
    assert clean(["人人 生 而 自由 ， 在 尊严 和 权利 上 一律 平等"], CLEANING)[0].count(" ") == 10


def test_conllu_gives_the_text_as_it_was_written(tmp_path):
    def token(place, form, misc="_"):
        return "\t".join([place, form, *"_" * 7, misc])

    french = [
        token("1", "L'", "SpaceAfter=No"),
        token("2", "ami"),
        token("3-4", "du"),
        token("3", "de"),
        token("4", "le"),
    ]
    french += [token("4.1", "elided"), token("5", "#", "SpaceAfter=No"), token("6", ".")]
    chinese = [token(str(i), form, "SpaceAfter=No") for i, form in enumerate(["3", "人", "生而", "自由"], 1)]
    (tmp_path / "a").write_text("\n".join(["# newdoc id = a", "# text = ignored", *french, "", "# newdoc", *chinese]))
    found = [(document, text.split()) for document, text in read_corpus(tmp_path / "a", "utf-8")]
    assert found == [("1", ["L'ami", "du", "#."]), ("2", ["3", "人", "生而", "自由"])]


@pytest.mark.parametrize("language", ["en", "fr"])
def test_statmts_own_files(reference_data, language):
    path = reference_data / f"europarl-formats/statmt-source.{language}.ep-00-01-19.head.txt"
    lines = [line for _, line in read_corpus(path, "utf-8")]
    assert len(clean(lines)) > 20
    assert clean(lines) == clean(line for line in lines if not line.startswith("<"))
