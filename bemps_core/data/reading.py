"""What the user says about how a file is to be read."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Reading:
    """`--sheet`, `--header` or `--no-header`, and `--encoding`. Whatever is None is found from the file."""

    sheet: str | None = None
    header: bool | None = None
    encoding: str | None = None


AS_FOUND = Reading()
