import subprocess
from dataclasses import replace

import pytest

from glotlab.errors import InputError
from glotlab.pipeline import databases
from glotlab.pipeline.databases import RELEASES, fetch_release
from glotlab.pipeline.downloads import git_blob_id
from glotlab.pipeline.files import read_json, read_table, write
from loopback import FileServer, run_stage, serving, skip_waits
from support import files_under

TABLES = {
    "grambank": {
        "languages.csv": b"ID,Name,Glottocode,Latitude,Longitude,lineage\na,A,aaaa1234,1,2,root1234/twig1234\n",
        "parameters.csv": b"ID\nGB020\n",
        "values.csv": b"Language_ID,Parameter_ID,Value\na,GB020,1\n",
    },
    "wals": {
        "languages.csv": b"ID,Name,Glottocode,Latitude,Longitude,Family,Genus\na,A,aaaa1234,1,2,Uralic,Finnic\n",
        "parameters.csv": b"ID\n1A\n",
        "values.csv": b"Language_ID,Parameter_ID,Value\na,1A,3\n",
    },
}
FOLDERS = {
    "grambank": "/grambank/grambank/7ae000cf740f93cdb3e4ec67010668d6795337a9/cldf",
    "wals": "/cldf-datasets/wals/3a9efd69074e1ced1da69e31b9aebfd55006eb70/cldf",
}


@pytest.fixture
def host(monkeypatch):
    skip_waits(monkeypatch)
    monkeypatch.delenv("GLOTLAB_MIRROR", raising=False)
    command = ["git", "hash-object", "--stdin"]
    with serving(FileServer, monkeypatch) as server:
        monkeypatch.setattr(databases, "HOST", server.url)
        for name, tables in TABLES.items():
            server.files |= {f"{FOLDERS[name]}/{table}": content for table, content in tables.items()}
            blobs = {t: subprocess.check_output(command, input=c).decode().strip() for t, c in tables.items()}
            monkeypatch.setitem(RELEASES, name, replace(RELEASES[name], blobs=blobs))
        yield server


def test_a_release_is_fetched_once_and_mended_if_edited(host, tmp_path):
    folder = fetch_release("wals", tmp_path)
    assert fetch_release("wals", tmp_path) == folder
    assert len(host.asked) == 3
    (folder / "values.csv").write_text("edited")
    assert {path.name: content for path, content in files_under(fetch_release("wals", tmp_path)).items()} == TABLES[
        "wals"
    ]
    assert len(host.asked) == 4


def test_a_mirror_has_each_release_in_a_folder_of_its_name(host, tmp_path, monkeypatch):
    for table, content in TABLES["wals"].items():
        write(tmp_path / "mirror/wals" / table, content)
    monkeypatch.setenv("GLOTLAB_MIRROR", str(tmp_path / "mirror"))
    assert (fetch_release("wals", tmp_path) / "values.csv").read_bytes() == TABLES["wals"]["values.csv"]
    assert host.asked == []


def test_a_changed_table_is_refused(host, tmp_path):
    host.files[f"{FOLDERS['wals']}/values.csv"] += b"a,1A,4\n"
    with pytest.raises(InputError, match=r"values\.csv has the git blob id \w{40}, not \w{40}.* set cldf\.wals"):
        fetch_release("wals", tmp_path)


def test_a_missing_table_names_the_way_round(host, tmp_path):
    host.files.clear()
    with pytest.raises(InputError, match=r"stopped at 0 bytes: HTTP Error 404.* set cldf\.grambank"):
        fetch_release("grambank", tmp_path)


@pytest.mark.parametrize("given", [[], ["wals"], ["grambank", "wals"]])
def test_the_stage_downloads_what_the_user_has_no_folder_for(host, tmp_path, monkeypatch, given):
    run_stage("typology", tmp_path, monkeypatch, typology={"source": "releases"}, cldf=dict.fromkeys(given, "mine"))
    wanted, out = set(TABLES) - set(given), tmp_path / "data/typology/default"
    assert set(read_json(out / "origins.json")) == {path.name for path in out.iterdir() if path.is_dir()} == wanted
    assert {path.rpartition("/")[0] for path in host.asked} == {FOLDERS[name] for name in wanted}
    if "grambank" in wanted:
        assert read_table(out / "grambank/places.csv").loc[0, ["family", "genus"]].tolist() == ["root1234", "twig1234"]


def test_a_folder_and_a_download_give_the_same_tables(host, tmp_path, monkeypatch):
    run_stage("typology", tmp_path, monkeypatch, typology={"source": "releases"}, cldf={})
    run_stage("cldf", tmp_path, monkeypatch, "wals", cldf={"wals": ".work/downloads/wals-v2020.4"})
    assert files_under(tmp_path / "data/typology/wals") == files_under(tmp_path / "data/typology/default/wals") != {}


def test_the_packaged_grambank_needs_no_network(host, tmp_path, monkeypatch):
    run_stage("typology", tmp_path, monkeypatch, typology={"source": "packaged"}, cldf={})
    assert read_table(tmp_path / "data/typology/default/grambank/codes.csv").shape == (2467, 187)
    assert host.asked == []


@pytest.mark.parametrize("name", RELEASES)
@pytest.mark.parametrize("table", ["languages.csv", "parameters.csv"])
def test_the_pinned_ids_are_those_of_the_released_files(reference_data, name, table):
    assert git_blob_id(reference_data / name / table) == RELEASES[name].blobs[table]
