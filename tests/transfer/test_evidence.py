"""What every source of evidence must do, and that a new one needs only to be listed."""

import numpy as np
import pandas as pd
import pytest

import glotlab
from glotlab.languages.distances import cosines
from glotlab.languages.names import Language, resolve
from glotlab.transfer.evidence import SOURCES, Evidence, EvidenceSource
from score_tables import CODES, advise, table_of

NOWHERE = Language("xx", "Nowhere", "", "", "", (), None, None, None)
KNOWN = [resolve(code).language for code in ("tr", "en", "fi", "ru", "eu", "fr")]


class Initials(EvidenceSource):
    """Languages are alike if their codes begin in the same half of the alphabet."""

    name = "alphabet"
    measures = ("initial",)

    def describe(self, language):
        return "" if language is NOWHERE else "early" if language.code < "m" else "late"

    def similarity(self, measure, languages):
        return cosines(
            np.array([[self.describe(one) == half for half in ("early", "late")] for one in languages], float)
        )


@pytest.mark.parametrize("source", [*SOURCES, Initials()], ids=lambda source: source.name)
def test_a_source_gives_kernels_that_concern_two_languages_alone_and_admits_what_it_lacks(source):
    assert all(map(source.describe, KNOWN))
    assert (source.describe(NOWHERE), source.relates(NOWHERE)) == ("", False)
    for measure in source.measures:
        found = source.similarity(measure, [*KNOWN, NOWHERE])
        assert np.isnan([found[-1], found[:, -1]]).all()
        assert found.diagonal()[:-1] == pytest.approx(1)
        assert np.linalg.eigvalsh(found[:-1, :-1]).min() > -1e-9
        assert source.similarity(measure, KNOWN[::-2]) == pytest.approx(found[:-1, :-1][::-2, ::-2])


def test_no_two_sources_share_a_name_or_a_measure():
    for names in [source.name for source in SOURCES], [measure for source in SOURCES for measure in source.measures]:
        assert len(set(names)) == len(names)


def test_each_similarity_has_its_own_words():
    evidence = Evidence({code: resolve(code).language for code in ("et", "fi")})
    words = [evidence.reason(measure, 0, 1) for measure in evidence.similarities]
    assert words[0] == "closer grammar (Grambank)"
    assert words[3].startswith("closer sound inventory (URIEL")
    assert words[4:6] == ["related (Neva)", "same script (Latn)"]
    assert words[6] == f"nearer ({round(glotlab.compare('ekk', 'fi')['km'].max(), -1):.0f} km)"


def test_a_listed_source_is_learned_from_given_as_a_reason_and_described(monkeypatch):
    monkeypatch.setattr("glotlab.transfer.evidence.SOURCES", [*SOURCES, Initials()])
    rows = [(one, other, float((one < "m") == (other < "m"))) for one in CODES for other in CODES if one != other]
    advice = advise(table_of(pd.DataFrame(rows, columns=["source", "target", "score"])), "tr")
    assert advice.summary()["evidence"]["alphabet"] == "late"
    assert (advice.sources["code"][:5] > "m").all()
    assert advice.sources["reasons"][:5].str.contains("closer initial (alphabet)", regex=False).all()


def test_a_listed_source_appears_in_compare(monkeypatch):
    monkeypatch.setattr("glotlab.transfer.evidence.SOURCES", [*SOURCES, Initials()])
    rows = glotlab.compare("de", "fi", "tr").query("database == 'alphabet'")
    assert rows["similarity"].tolist() == [1, 0, 0]
    assert rows["evidence"].iloc[1] == "de: early; tr: late"
    assert rows["closer_than"].tolist() == pytest.approx([0.5, 0, 0], abs=0.05)
