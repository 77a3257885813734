"""Adds the files that `glotlab init` lays out to the wheel and the sdist. All else is in pyproject.toml."""

import shutil
import sys
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

sys.path.insert(0, "src")

from glotlab.pipeline.new_study import TEMPLATE, template_files

FILES = template_files(Path())


class BuildWithTemplate(build_py):
    def run(self):
        if self.editable_mode:  # The package then finds the files in the checkout.
            return super().run()
        package = Path(self.build_lib, "glotlab")
        shutil.rmtree(package, ignore_errors=True)  # It may hold files that were deleted since the last build.
        super().run()
        for name in FILES:
            (copy := package / TEMPLATE / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(name, copy)

    def get_source_files(self):
        return [*super().get_source_files(), *map(str, FILES)]


setup(cmdclass={"build_py": BuildWithTemplate})
