import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_a_wheel_gets_every_package_and_every_file_in_it():
    """An editable install finds what a wheel would leave out, so no other test would notice."""
    setuptools = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    patterns = ["*.py", *setuptools["package-data"]["*"]]
    for package, folder in setuptools["package-dir"].items():
        for file in (ROOT / folder).rglob("*.*"):
            if "__pycache__" not in file.parts and not file.name.startswith("."):
                assert ".".join([package, *file.parent.relative_to(ROOT / folder).parts]) in setuptools["packages"]
                assert any(map(file.match, patterns)), file
