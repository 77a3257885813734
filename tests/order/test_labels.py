"""The labels in params.yaml, and the user's text in CSV files that are meant for a spreadsheet."""

import csv
from dataclasses import replace

import pandas as pd
import pytest

from glotlab.errors import InputError
from glotlab.languages.catalogue import load_catalogue
from glotlab.pipeline.files import read_table, write_table
from glotlab.pipeline.schema import check_inputs
from support import EUROPARL, SAMPLE, labels_of


def with_free(*entries):
    return replace(SAMPLE.labels, free=("lv", "cs", "hu", *entries))


@pytest.mark.parametrize("entries", [("et", "FI"), ("et fi",), ("et; fi",), ("et.fi",), ("et", "fi\u200b")])
def test_a_sure_typo_is_an_error_that_names_it(entries):
    with pytest.raises(InputError, match=r"the language '(et|fi)' is in neither") as error:
        with_free(*entries).check(SAMPLE.languages)
    assert f"labels.free has {entries[-1]!r}" in str(error.value)


@pytest.mark.parametrize("entry", ["fin", "Finnish", "if", "fo", "fii"])
def test_any_other_typo_gets_a_warning_that_names_the_language(entry):
    (warning,) = with_free("et", entry).check(SAMPLE.languages)
    assert "'fi' is in neither" in warning


def test_a_language_may_lack_a_label_but_is_named():
    order, family = replace(SAMPLE.labels, catalogue=False).check(["en", "fi", "de"])
    assert ("'de' is in neither" in order, "'de' is not in labels.families" in family) == (True, True)
    assert SAMPLE.labels.check(["en", "fi", "de"]) == [order]
    assert "'my text' is not in labels.families" in SAMPLE.labels.check(["en", "fi", "my text"])[-1]


def test_labels_may_be_for_other_languages_or_absent():
    for languages in SAMPLE.languages, ["en", "hu", "fi"], ["no", "nan"], ["mine 1", "mine 2"]:
        assert SAMPLE.labels.check(languages) == labels_of((), (), {}).check(languages) == []


def test_families_are_checked_too():
    with pytest.raises(InputError, match=r"labels\.families has 'FI'"):
        labels_of((), (), {"et": "Uralic", "FI": "Uralic"}).check(["et", "fi"])
    (warning,) = labels_of((), (), {"et": "Uralic", "fi": "uralic"}).check(["et", "fi"])
    assert "'Uralic' and 'uralic'" in warning


def test_the_check_stage_names_the_typo(capsys):
    params = replace(SAMPLE, corpus=replace(SAMPLE.corpus, path=str(EUROPARL)))
    with pytest.raises(InputError, match=r"^params\.yaml: the language 'fi'"):
        check_inputs(replace(params, labels=with_free("et", "FI")))
    check_inputs(replace(params, labels=with_free("et")))
    assert "the language 'fi' is in neither" in capsys.readouterr().err


def test_real_family_names_are_accepted():
    names = {name for lineage in load_catalogue()["lineages"] if lineage for name in lineage.split(", ")}
    names |= {"Kx’a", "ǃUi", "Niger–Congo", "Indo-European, Germanic", "भारोपीय", "Altaic?"}
    assert set(labels_of((), (), dict(enumerate(names))).families.values()) == names
    for name in "", "=1+1", " @x", "a\nb", "$x$":
        with pytest.raises(InputError, match="families is"):
            labels_of((), (), {"en": name})


def test_tables_under_plots_are_escaped_and_those_under_data_are_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = ["=1+1", "+cmd", "-2+3", "@x", " =1", "-0.5", "en", None]
    table = pd.DataFrame({"language": texts, "=header": -1.5})
    write_table("plots/curves.csv", table)
    write_table("data/curves.csv", table)
    header, *rows = csv.reader((tmp_path / "plots/curves.csv").read_text().splitlines())
    assert header == ["language", "'=header"]
    assert rows == [[text, "-1.5"] for text in ("'=1+1", "'+cmd", "'-2+3", "'@x", "' =1", "-0.5", "en", "")]
    pd.testing.assert_frame_equal(read_table("data/curves.csv"), table, check_dtype=False)
    write_table("plots/empty.csv", table[:0])
    assert (tmp_path / "plots/empty.csv").read_text() == "language,'=header\n"
