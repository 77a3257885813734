import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from glotlab.errors import InputError
from glotlab.languages.typology import packaged_grambank, read_cldf, with_glottolog_groups
from glotlab.scores.matrix import atlas_languages, atlas_table
from glotlab.transfer.config import FeaturesConfig
from glotlab.transfer.features import select_languages

WALS = {
    "parameters.csv": "ID\n2A\n10A\n3A\n",
    "languages.csv": "ID,Name,Glottocode,Latitude,Longitude,Family,Genus\n"
    "nan,A,aaaa1234,1,2,Uralic,Finnic\nb,B,aaaa1234,3,4,Uralic,Finnic\nc,C,cccc1234,,,Basque,Basque\nd,D,,,,,\n",
    "values.csv": "Language_ID,Parameter_ID,Value\nnan,2A,2\nb,2A,10\nnan,3A,1\nb,3A,1\nc,2A,?\nc,10A,3\nd,2A,1\n",
}


def cldf(folder, **changes):
    folder.mkdir(exist_ok=True)
    for name, text in WALS.items():
        (folder / name).write_text(changes.get(name.removesuffix(".csv"), text))
    return folder


@pytest.fixture(scope="module")
def packaged():
    return packaged_grambank()


@pytest.fixture(scope="module")
def released(reference_data):
    return read_cldf(reference_data / "grambank", "grambank")


def test_lects_merge_into_sets_and_features_sort_as_text(tmp_path):
    cldf(tmp_path / "cldf")
    codes = read_cldf(tmp_path, "wals").codes
    assert list(codes) == ["10A", "2A", "3A"]
    assert codes.T.to_dict("list") == {"aaaa1234": ["", "10|2", "1"], "cccc1234": ["3", "", ""]}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"parameters": "ID\nGB020\n"}, "does not hold wals"),
        ({"values": "Language_ID;Parameter_ID;Value\nb;2A;1\n"}, "no column Language_ID"),
        ({"values": "Language_ID,Parameter_ID,Value\nb,2A,1\nz,2A,1\n"}, r"row 3 \(z, 2A, 1\): its language is not"),
        ({"values": "Language_ID,Parameter_ID,Value\nb,2A,NA\n"}, "row 2 .* whole number"),
        ({"values": "Language_ID,Parameter_ID,Value\nb,2A,1\nb,2A,1\nb,2A,2\n"}, "row 4 .* another value"),
        ({"values": "Language_ID,Parameter_ID,Value\n"}, "no rows"),
        ({"values": ""}, "cannot be read"),
    ],
)
def test_bad_folders_name_the_cause(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        read_cldf(cldf(tmp_path, **changes), "wals")


def test_wals_keeps_its_own_families_and_genera(tmp_path):
    languages = read_cldf(cldf(tmp_path), "wals").languages
    assert languages[["family", "genus"]].to_numpy().tolist() == [["Uralic", "Finnic"], ["Basque", "Basque"]]


def test_glottologs_groups_for_deep_shallow_and_no_lineages():
    languages = with_glottolog_groups(pd.DataFrame({"lineage": ["a|b|c|d|e", "a|f", ""]}, ["deep", "shallow", "alone"]))
    assert languages[["family", "genus"]].to_numpy().tolist() == [["a", "d"], ["a", "f"], ["alone", "alone"]]


def test_glottologs_genera_group_the_studys_languages_as_wals_does(packaged, released, reference_data):
    wals = read_cldf(reference_data / "wals", "wals").languages
    included = select_languages(
        atlas_languages(), atlas_table().pairs, {"grambank": packaged}, FeaturesConfig(0.7)
    ).query("included")["glottocode"]
    shared = wals.index.intersection(included)
    assert len(shared) == 22
    for grambank in packaged, released:
        for level in "family", "genus":
            assert adjusted_rand_score(wals.loc[shared, level], grambank.languages.loc[shared, level]) == 1


def test_the_package_decodes_to_grambanks_codes(packaged):
    assert packaged.codes.shape == (2467, 186)
    # English has a definite article, puts numerals first, and is verb-medial and not verb-final.
    assert packaged.codes.loc["stan1293", ["GB020", "GB024", "GB132", "GB133"]].tolist() == ["1", "1", "1", "0"]


def test_the_package_agrees_with_the_release(packaged, released):
    release = released.codes
    assert release.shape == (2467, 195)
    assert (release[packaged.codes.columns] != packaged.codes).sum().sum() == 150


@pytest.mark.parametrize(("floor", "added"), [(0.6, {"te"}), (0.4, {"te", "th", "id"}), (0, {"te", "th", "id", "ckb"})])
def test_the_coverage_floor(packaged, floor, added):
    def included(floor):
        return set(
            select_languages(atlas_languages(), atlas_table().pairs, {"grambank": packaged}, FeaturesConfig(floor))
            .query("included")
            .index
        )

    assert len(included(0.7)) == 24
    assert included(floor) - included(0.7) == added


@pytest.mark.parametrize(
    ("third", "message"),
    [("te", r"coverage_floor is 0\.7, which leaves 2"), ("de", "describes 2 of the 3 languages .* lacks de")],
)
def test_too_few_languages_are_refused_with_the_true_cause(packaged, third, message):
    with pytest.raises(InputError, match=message):
        select_languages(
            atlas_languages().loc[["en", "fr", third]],
            atlas_table().pairs,
            {"grambank": packaged},
            FeaturesConfig(0.7),
        )
