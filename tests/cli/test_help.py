"""What the commands say of themselves, the page that is made from it, and the width of what they print."""

import io
import json
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from dataclasses import asdict

import pytest
from rich.cells import cell_len

from corpora import run, saved
from glotlab.cli import reference
from glotlab.cli.main import main
from glotlab.cli.printing import WrappedStream, print_table
from glotlab.errors import InputError
from glotlab.pipeline.params import MEANINGS
from glotlab.pipeline.provenance import flatten
from support import ROOT, SAMPLE, glotlab, sample_lines
from treebanks import treebank

COMMANDS = reference.all_commands()
TABLE = "--source a --target b --score c --rows target --pair-feature d --pair-feature e --lower-is-better --json"
OF_THE_FIRST_RELEASE = [
    "init study",
    *(f"preset {name} --study {study}" for name in ("smoke", "sample", "paper") for study in ("order", "transfer")),
    "plan --json",
    "prune --dry-run --downloads",
    "perturb a.txt --theta -1e-3 --seed 1 --perturbation mallows --language cs --encoding cp1250",
    "score model a.txt --as-is --end-token --encoding=utf-8",
    "curve a.txt --learner transformer --theta -1 --theta=1 --seed 0 --seed 1 b.txt --vocab-size 258 --plot c.png",
    "curve --json --encoding utf-8 -- -a.txt",
    f"rank sw --top 3 --only de,fr --only ru --add nl --add fy --matrix scores.csv {TABLE}",
    "evaluate",
    f"evaluate scores.csv {TABLE}",
]


def parsed(line):
    name, *arguments = shlex.split(line)
    return COMMANDS[name].make_context(name, arguments).params


def widest(*texts):
    return max(cell_len(line) for text in texts for line in text.splitlines())


@pytest.mark.parametrize("name", COMMANDS)
def test_help_shows_every_option_in_full_and_its_examples_parse(name, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    lines, command = run(name, "--help")[0], COMMANDS[name]
    assert lines == run(name, "-h")[0]
    shown = " ".join(" ".join(lines).replace("│", " ").split())
    assert "…" not in shown
    for parameter in command.params:
        assert (parameter.opts[0] if parameter.param_type_name == "option" else parameter.metavar) in shown
        assert [word for word in parameter.help.replace("`", "").split() if word not in shown] == []
        assert parameter.help.endswith(".")
    examples = re.findall("`(.*)`", command.epilog)
    assert examples
    for example in examples:
        assert example.startswith(f"glotlab {name}")
        assert example in shown
        parsed(example.removeprefix("glotlab "))


def test_a_usage_error_is_a_plain_line():
    done = glotlab("curve", "a.txt", "--seed", "one")
    assert (done.returncode, done.stdout) == (2, "")
    assert "\nError: Invalid value for '--seed': it must be a valid integer" in done.stderr


def test_the_program_lists_its_commands_and_knows_its_version():
    lines = run("--help")[0]
    assert set(COMMANDS) < {line.split()[1] for line in lines if line.startswith("│") and line[2] != " "}
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert run("--version")[0] == [f"glotlab {version}"]


@pytest.mark.parametrize("line", OF_THE_FIRST_RELEASE)
def test_the_first_releases_command_lines_still_parse(line, capsys):
    given = [word.rpartition("=")[2] for word in line.split()[1:] if "=" in word or not word.startswith("--")]
    values = repr(parsed(line)).replace("-0.001", "-1e-3")
    assert [word for word in given if word not in values] == []
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("arguments", [["explain"], ["perturb"], ["score", "model"]])
def test_a_second_perturbation_is_refused(arguments):
    with pytest.raises(InputError, match=r"--perturbation is given 2 times \(reverse, even_odd\), but takes one"):
        run(*arguments, "a.txt", "--perturbation", "reverse", "--perturbation", "even_odd")


def test_any_other_option_that_is_given_twice_keeps_its_last_value_and_says_so(capsys):
    assert parsed("explain a.txt --theta 0 --theta 1 --json --json")["theta"] == 1
    assert capsys.readouterr().err.splitlines() == [
        "warning: --theta is given 2 times, but takes one value. Only the last one counts."
    ]


def test_results_fit_100_columns(tmp_path):
    text = saved(tmp_path, "\n".join(sample_lines("cs", 120)), f"{'čeština' * 9}{'中文' * 20}.txt")
    trees = saved(tmp_path, treebank(), f"{'x' * 60}.conllu")
    for arguments in [
        ["rank", "Faroese", "--add", "Norwegian Nynorsk"],
        ["choose", "fo,ne,nn,Western Frisian,Scottish Gaelic", "--count", 1],
        ["curve", text, "--theta", 0, "--vocab-size", 258],
        ["explain", trees, "--by", "upos", "--vocab-size", 258],
        ["freedom", trees],
    ]:
        assert widest(*run(*arguments)[0]) <= 100


def test_a_table_wraps_text_and_never_a_number(capsys):
    numbers = ["1234567.89"] * 6
    print_table(["name", *"abcdef"], [["中文 " * 20, *numbers], ["b", *numbers]], "<>>>>>>")
    printed = capsys.readouterr().out
    assert widest(printed) <= 100
    assert len({cell_len(line) for line in printed.splitlines() if numbers[0] in line}) == 1
    assert (printed.count(numbers[0]), printed.count("中文")) == (12, 20)


def test_a_table_of_too_many_numbers_gets_wider_and_loses_nothing(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    print_table(["name", *"abcdefghijkl", "why"], [["Finnish", *["-0.123 to 0.456"] * 12, "related"]], f"<{'>' * 12}~")
    assert capsys.readouterr().out.splitlines()[1].split("  ") == ["Finnish", *["-0.123 to 0.456"] * 12, "related"]


def test_remarks_go_below_their_row_where_there_is_no_room_beside_it(capsys):
    numbers, remark = ["1234567.89"] * 6, "a remark of some length " * 5
    print_table(["name", *"abcdef", "why"], [["中文", *numbers, remark], ["b", *numbers, ""]], "<>>>>>>~")
    printed = capsys.readouterr().out
    assert widest(printed) <= 100
    assert f"{numbers[0]} why: {remark}b {numbers[0]}" in " ".join(printed.split())


def test_a_tables_text_is_not_read_as_markup(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    print_table(["[red]name", "n"], [["[/b] :smile:", "1"]], "<>")
    assert capsys.readouterr().out == "[red]name     n\n[/b] :smile:  1\n"


def test_messages_are_wrapped_between_words():
    message = f"warning: {'word ' * 17}--add is,nn and /a-{'long/' * 30}path"
    print(message, file=WrappedStream(stream := io.StringIO()))
    assert stream.getvalue().split() == message.split()
    assert stream.getvalue().splitlines()[1:] == ["  --add is,nn and", f"  /a-{'long/' * 30}path"]


def test_notes_fit_100_columns_and_so_does_an_error_in_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["glotlab", "rank", "que", "--json"])
    with pytest.raises(SystemExit, match="0"):
        main()
    printed = capsys.readouterr()
    assert json.loads(printed.out)["target"] == "qu"
    assert widest(printed.err) <= 100 < len(printed.err.partition("warning: ")[2])

    monkeypatch.setattr(sys, "argv", ["glotlab", "rank", "Slavic"])
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with pytest.raises(SystemExit, match="error: 'Slavic'") as stopped:
        main()
    assert widest(stopped.value.code) <= 100 < len(stopped.value.code)


@pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")
@pytest.mark.parametrize("status", [0, 1])
def test_make_run_ends_by_saying_where_the_report_is_unless_it_failed(tmp_path, status):
    saved(tmp_path, f"#!/bin/sh\necho up to date\nexit {status}\n", ".venv/bin/dvc").chmod(0o755)
    command = ["make", "--no-print-directory", "--file", ROOT / "Makefile", "--assume-old", ".venv/installed", "run"]
    last = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout.splitlines()[-1]
    assert last.startswith("up to date" if status else "The report is in plots/report.html")


def test_the_reference_is_current():
    assert (ROOT / "docs/reference.md").read_text() == reference.page(), "Run `make reference`."


def test_the_reference_has_every_key_and_every_flag():
    page = reference.page()
    keys = {key for key in flatten(asdict(SAMPLE)) if not key.startswith("labels.families.")}
    assert [key for key in keys if f"`{key}`" not in page and f"`{key}." not in page] == []
    for name, command in COMMANDS.items():
        section = page.split(f"### {name}\n")[1].split("\n#")[0]
        assert [one.opts[0] for one in command.params if one.opts[0][0] == "-" and one.opts[0] not in section] == []
    assert "|`corpus.cleaning.rules` |`unicode` (or `simple`) |" in page


@pytest.mark.parametrize(
    ("new", "message"),
    [("forest.leaves", "does not describe forest.trees"), ("forest.trees forest.leaves", "describes forest.leaves")],
)
def test_a_key_without_a_description_is_refused_and_so_is_the_reverse(tmp_path, monkeypatch, new, message):
    monkeypatch.setattr(reference, "MEANINGS", saved(tmp_path, MEANINGS.read_text().replace("forest.trees", new)))
    with pytest.raises(InputError, match=message):
        reference.page()
