"""A file's bytes and text, whether it is plain, compressed or in an archive."""

import codecs
import lzma
import re
import tarfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from io import BytesIO, TextIOWrapper
from itertools import islice
from pathlib import Path, PurePath
from typing import IO, Any, TextIO
from zipfile import ZipFile

import pyarrow as pa

from bemps_core.data import limits
from bemps_core.errors import UserError, numbered, one_line

COMPRESSIONS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": partial(pa.CompressedInputStream, compression="gzip"),
    ".bz2": partial(pa.CompressedInputStream, compression="bz2"),
    ".zst": partial(pa.CompressedInputStream, compression="zstd"),
    ".xz": lzma.open,
}
_ARCHIVE = re.compile(r"\.(zip|tgz|tar|tar\.(gz|bz2|xz))$", re.IGNORECASE)
_LITTER = re.compile(r"\..*|~\$.*|__MACOSX|Thumbs\.db|desktop\.ini")
_LOST = "\ufffd"
_SAMPLED_BYTES = 200_000


@dataclass(frozen=True)
class File:
    """`path` is how messages name it, and need not exist: `export.zip/rows.csv`."""

    path: PurePath
    size: int
    open: Callable[[], Any]
    is_packed: bool = False

    @classmethod
    def at(cls, path: Path) -> "File":
        if not path.is_file():
            cause = "is a folder" if path.is_dir() else "does not exist"
            raise UserError(f"{path} {cause}. Give the path of a data file.")
        return cls(path, path.stat().st_size, partial(path.open, "rb"))

    def __str__(self) -> str:
        return str(self.path)

    @property
    def suffix(self) -> str:
        """That of its format: `.csv` for `rows.CSV.gz`."""
        return plain_name(self.path).suffix.lower()

    def read(self) -> bytes:
        with self.open() as stream:
            return bytes(stream.read())

    def seekable(self) -> IO[bytes]:
        return BytesIO(self.read()) if self.is_packed else self.open()

    def unpacked(self, limit: limits.Limit) -> "File":
        """With the bytes and the size that it has once decompressed. What it says of its own size is not trusted."""
        limit.check(self.size, self)
        if not (decompress := COMPRESSIONS.get(self.path.suffix.lower())):
            return self

        @contextmanager
        def opened() -> Iterator[IO[bytes]]:
            with self.open() as packed, decompress(packed) as stream:
                yield stream

        size = 0
        with opened() as stream:
            while block := stream.read(2**20):
                limit.check(size := size + len(block), f"{self}, unpacked,")
        return File(self.path, size, opened, is_packed=True)


def plain_name(path: PurePath) -> PurePath:
    """Without the extension of its compression or archive."""
    name = PurePath(_ARCHIVE.sub("", path.name))
    return PurePath(name.stem) if name.suffix.lower() in COMPRESSIONS else name


def is_archive(path: Path) -> bool:
    return bool(_ARCHIVE.search(path.name)) and path.is_file()


@contextmanager
def explaining(path: PurePath) -> Iterator[None]:
    """Turn whatever goes wrong in reading this file into one line."""
    try:
        yield
    except (UserError, PermissionError):
        raise
    except MemoryError:
        raise UserError(f"{path} is too large for this machine's memory. Use a sample of it.") from None
    except Exception as error:  # A damaged file fails in as many ways as there are parsers.
        raise UserError(
            f"{path} cannot be read as {path.suffix.lower()} ({one_line(error)}). "
            "Correct it, or save it again in the format of its extension."
        ) from error


def in_folder(folder: Path, pattern: str) -> list[File]:
    found = (path for path in folder.glob(pattern) if path.is_file() and not _is_litter(path.relative_to(folder)))
    return list(map(File.at, found))


@contextmanager
def in_archive(path: Path, limit: limits.Limit) -> Iterator[list[File]]:
    """Its files in the order in which they are stored, which is the quick order to read them in."""
    limit.check(path.stat().st_size, path)
    with explaining(path), ZipFile(path) if path.suffix.lower() == ".zip" else tarfile.open(path) as archive:
        files, total = [], 0
        for count, (name, size, opener) in enumerate(_entries(archive), 1):
            limits.FILES.check(count, path)
            limit.check(total := total + size, f"{path}, unpacked,")
            # pandas gives the file in a .tar.gz the archive's own name.
            inside = plain_name(path) if name == path.name else PurePath(name.replace("\\", "/").lstrip("/"))
            if opener and not _is_litter(inside):
                files.append(File(path / inside, size, opener, is_packed=True))
        yield files


@contextmanager
def one_file(path: Path, limit: limits.Limit) -> Iterator[File]:
    """The file, or the only one in it if it is an archive."""
    with in_archive(path, limit) if is_archive(path) else nullcontext([File.at(path)]) as files:
        if len(files) != 1:
            raise UserError(f"{path} does not hold just one file. Unpack it, and name the files.")
        yield files[0]


def open_text(file: File, encoding: str | None, notes: list[str]) -> TextIO:
    """A byte that does not belong to the encoding spoils only its own character, and its line is named."""
    raw = file.read()
    name = _codec(encoding) if encoding else _detected(raw)
    text = TextIOWrapper(BytesIO(raw), "utf-8-sig" if name == "utf-8" else name, "replace")
    if name != "utf-8" and not encoding:
        notes.append(f"{file} is not UTF-8, and was read as {name}. If its letters look wrong, pass --encoding.")
    if sum(block.count(_LOST) for block in iter(lambda: text.read(2**20), "")) > raw.count(_LOST.encode()):
        text.seek(0)
        lines = [number for number, line in enumerate(text, 1) if _LOST in line]
        notes.append(
            f"{file}, {numbered('line', lines)}: some bytes are not {name.upper()}, and were read as {_LOST}. "
            "Correct them, or pass --encoding if the whole file is in another encoding."
        )
    text.seek(0)
    return text


def _entries(archive: ZipFile | tarfile.TarFile) -> Iterator[tuple[str, int, Callable[[], Any] | None]]:
    """Each one's name, its size, and what opens it if it is a file."""
    if isinstance(archive, ZipFile):
        for entry in archive.infolist():
            yield entry.filename, entry.file_size, None if entry.is_dir() else partial(archive.open, entry)
    else:
        for member in archive:
            yield member.name, member.size, partial(archive.extractfile, member) if member.isfile() else None


def _is_litter(path: PurePath) -> bool:
    return any(map(_LITTER.fullmatch, path.parts))


def _codec(encoding: str) -> str:
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise UserError(f'"{encoding}" is not an encoding. Give --encoding a name such as utf-8 or cp1252.') from None
    return codecs.lookup(encoding).name


def _detected(raw: bytes) -> str:
    """Judged by the lines that are not plain ASCII, which would otherwise be drowned out by those that are."""
    if b"\0" in raw[:1000]:  # UTF-16 and UTF-32 have no such lines.
        sample = raw[:_SAMPLED_BYTES]
    else:
        sample = b"".join(islice((line for line in BytesIO(raw) if not line.isascii()), 1000))
        # Hardly any word in a code page happens to be good UTF-8.
        words = set(re.findall(rb"[\x80-\xff]+", sample))
        if 4 * sum(word.decode(errors="ignore").encode() == word for word in words) >= len(words):
            return "utf-8"
        sample += raw[:100]
    import chardet

    # These two are rare, and a lone ’ or £ in Windows' code page is mistaken for them.
    found = chardet.detect(sample, prefer_superset=True, exclude_encodings=["mac-latin2", "cp737"])["encoding"]
    if found is None:
        raise ValueError("it is not text")
    return "utf-8" if found.lower().startswith("utf-8") else found
