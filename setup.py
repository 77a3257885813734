"""Adds the files that `glotlab init` lays out to the wheel and the sdist. All else is in pyproject.toml."""

import shutil
from pathlib import Path
from runpy import run_path

from setuptools import setup
from setuptools.command.build_py import build_py

LAYOUT = run_path("src/glotlab/pipeline/layout.py")
FILES = LAYOUT["template_files"](Path())


class BuildWithTemplate(build_py):
    def run(self):
        if self.editable_mode:  # the package then finds the files in the checkout
            return super().run()
        package = Path(self.build_lib, "glotlab")
        shutil.rmtree(package, ignore_errors=True)  # or files deleted since the last build would be shipped
        super().run()
        for name in FILES:
            (copy := package / LAYOUT["TEMPLATE"] / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(name, copy)

    def get_source_files(self):
        return [*super().get_source_files(), *map(str, FILES)]


setup(cmdclass={"build_py": BuildWithTemplate})
