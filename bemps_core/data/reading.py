"""What the user says about how a file is to be read."""

from collections.abc import Iterable
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Reading:
    """`--sheet`, `--header` or `--no-header`, and `--encoding`. Whatever is None is found from the file."""

    sheet: str | None = None
    header: bool | None = None
    encoding: str | None = None
    columns: tuple[str, ...] = ()
    """Those that the file should have. A row that names them all is the header, whatever it looks like."""

    def expecting(self, *columns: str | Iterable[str] | None) -> "Reading":
        names = (name for some in columns for name in ([some] if isinstance(some, str) else some or ()))
        return replace(self, columns=tuple(names))


AS_FOUND = Reading()
