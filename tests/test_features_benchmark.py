"""benchmarks/features.py must time all that users can run."""

import runpy

import glotlab
from glotlab.cli.reference import all_commands
from support import ROOT


def test_it_has_each_command_and_each_public_function(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    features = runpy.run_path(ROOT / "benchmarks/features.py")["FEATURES"].values()
    commands = {next(word for word in one.command.split() if word[0] != "$") for one in features if one.command}
    functions = {one.python.partition("(")[0] for one in features if one.python}
    assert commands == set(all_commands())
    assert functions == set(glotlab.__all__) - {"InputError"}
