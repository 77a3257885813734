"""The files of a study. The repository is one, and the wheel takes its files from there as it is built.

setup.py imports this module, so it needs nothing but the standard library.
"""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
TEMPLATE = "template"  # the folder in an installed package that holds `PATTERNS`
PATTERNS = (
    *("dvc.yaml", "params.yaml", "stages/*.py", "plots/templates/*.json"),
    *(".dvc/config", ".dvc/.gitignore", ".dvcignore", ".gitattributes", ".gitignore"),
    *("docs/*.md", "CREDITS.md", "LICENSE"),
)


def template_files(root: Path) -> list[Path]:
    """All of a study but the library, relative to `root`."""
    found = {pattern: sorted(root.glob(pattern)) for pattern in PATTERNS}
    if missing := [pattern for pattern, paths in found.items() if not paths]:
        raise FileNotFoundError(f"{root} lacks {missing[0]}. Install glotlab again")
    return [path.relative_to(root) for paths in found.values() for path in paths]


def study_files() -> dict[Path, Path]:
    """Each file of a new study, and where it is now."""
    root = PACKAGE / TEMPLATE if (PACKAGE / TEMPLATE).is_dir() else PACKAGE.parents[1]
    files = {name: root / name for name in template_files(root)}
    files[Path("src/LICENSE")] = files.pop(Path("LICENSE"))  # it covers the library, and not the user's work
    for path in sorted(PACKAGE.rglob("*")):
        name = path.relative_to(PACKAGE)
        if path.is_file() and name.parts[0] != TEMPLATE and "__pycache__" not in name.parts:
            files["src/glotlab" / name] = path
    return files


def is_study(folder: Path) -> bool:
    return all((folder / name).is_file() for name in ("dvc.yaml", "stages/__main__.py", "src/glotlab/__init__.py"))
