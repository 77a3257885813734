import gzip
import unicodedata
from collections import Counter
from dataclasses import replace

import pytest

from corpora import saved, sentences_in, xml, zipped
from glotlab.errors import InputError
from glotlab.text.corpus import load_corpus
from glotlab.text.reading import read_corpus
from support import SAMPLE, clean, conllu, sample_lines

SMALL = replace(SAMPLE.corpus, split=replace(SAMPLE.corpus.split, train=100, validation=10, test=20))
LINES = sample_lines("fr", 200)
TREEBANK = conllu(clean(LINES))
TEXT = "\n".join(LINES) + "\n"


def load(tmp_path, content, name="text.txt", config=SMALL):
    (tmp_path / name).write_bytes(content)
    return load_corpus("xx", replace(config, files={"xx": str(tmp_path / name)}))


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
        TEXT.replace("\n", "\r").encode(),
        TEXT.replace("\n", "\n\n").encode(),
        TEXT.rstrip().encode(),
        unicodedata.normalize("NFD", TEXT).encode(),
        TREEBANK.encode(),
        TREEBANK.replace("\n", "\r\n").encode("utf-16"),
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
        "cr",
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


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("ж и ж", "utf-16-le"), ("ж и ж", "koi8-r"), ("你 好 吗", "gbk"), ("あ い", "iso2022_jp"), ("é è", "mac_roman")],
)
def test_a_named_encoding_is_never_overruled_by_a_guess(tmp_path, text, encoding):
    lines = ["plain ascii"] * 9000 + [text]
    assert sentences_in(saved(tmp_path, "\n".join(lines).encode(encoding)), encoding=encoding) == lines


@pytest.mark.parametrize(("encoding", "damage"), [("utf-8", b"\xe9"), ("utf-8-sig", b"\xe9"), ("utf-16", b"\x00\xdc")])
def test_damage_in_the_first_bytes_costs_only_its_line(tmp_path, capsys, encoding, damage):
    mark = "".encode(encoding)
    content = mark + damage + f" a\n{TEXT}".encode(encoding).removeprefix(mark)
    assert sentences_in(saved(tmp_path, content)) == clean(LINES)
    assert capsys.readouterr().err == ""


def test_a_byte_order_mark_overrules_the_named_encoding(tmp_path):
    assert sentences_in(saved(tmp_path, TEXT.encode("utf-8-sig")), encoding="cp1252") == clean(LINES)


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
        "too small",
    ],
)
def test_unusable_files_say_why(tmp_path, content, name, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, content, name)


@pytest.mark.parametrize("language", ["en", "fr"])
def test_statmts_own_files(reference_data, language):
    path = reference_data / f"europarl-formats/statmt-source.{language}.ep-00-01-19.head.txt"
    lines = [line.text for line in read_corpus(path, "utf-8")]
    assert len(clean(lines)) > 20
    assert clean(lines) == clean(line for line in lines if not line.startswith("<"))
