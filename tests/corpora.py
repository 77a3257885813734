"""Corpus files for tests, and the commands run in the tests' own process, which spares each a second of imports."""

import io
import zipfile
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from xml.sax.saxutils import escape

from glotlab.cli.main import app
from glotlab.text.corpus import clean_file
from support import ROOT, SAMPLE

CASES = ROOT / "tests/cases/text"
CLEANING = SAMPLE.corpus.cleaning
SIMPLE = replace(CLEANING, rules="simple")


def run(*arguments):
    """The lines that a command prints, and its messages. Bad input raises InputError."""
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as messages:
        app(list(map(str, arguments)), standalone_mode=False)
    return out.getvalue().splitlines(), messages.getvalue()


def saved(folder, content, name="text"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def sentences_in(path, column=None, encoding="utf-8", cleaning=CLEANING):
    return list(clean_file(path, encoding, cleaning, column=column).sentences.values())


def xml(lines):
    body = "".join(f'<s id="{i}">{escape(line)}</s>\n' for i, line in enumerate(lines))
    return f'<?xml version="1.0" encoding="utf-8"?>\n<document><CHAPTER ID="1"><P>\n{body}</P></CHAPTER></document>'


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in members.items():
            archive.writestr(zipfile.ZipInfo(name), text)
    return content.getvalue()
