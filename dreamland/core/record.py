"""The record of what one command has written in one folder. docs/outputs.md describes the file."""

import json
import threading
from collections.abc import Mapping
from pathlib import Path

from dreamland.core.digests import file_digest
from dreamland.core.formats import Format, JsonObject
from dreamland.core.outputs import atomic

FORMAT = Format("dreamland-record", 1, "the record of an output folder")
GROWING = "*"  # the stamp of a log, whose contents change as it is added to


def stamp_of(path: Path) -> str:
    """A file's size in bytes and its digest, with a space between."""
    return f"{path.stat().st_size} {file_digest(path)}"


def _line(value: object) -> bytes:
    return f"{json.dumps(value)}\n".encode()


class Record:
    """A header, and then a line for each version of each file. Lines are only ever added, so each costs the same.

    A file's line is added before the file is moved into place. So whenever the writer is killed, each of its files is
    in the record, and at worst the last line is cut off.

    Attributes:
        header: The first line, or None if there is no record yet.
        stamps: Those of every version that was written, by the file's path within the folder.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._adding = threading.Lock()
        self.header: JsonObject | None = None
        self.stamps: dict[str, tuple[str, ...]] = {}
        if path.exists():
            self._load()

    def _load(self) -> None:
        with self._path.open("r+b") as file:
            try:
                self.header = FORMAT.check(json.loads(file.readline()))
                for line in file:
                    if not line.endswith(b"\n"):
                        file.truncate(file.tell() - len(line))
                        break
                    name, stamp = json.loads(line)
                    self.stamps[name] = (*self.stamps.get(name, ()), stamp)
            except (TypeError, ValueError) as error:
                raise ValueError(f"Cannot read {self._path}: {error} Delete it, or choose a new --out.") from error

    def start(self, header: JsonObject, stamps: Mapping[str, str]) -> None:
        """Replace the record by a new one, which begins with the files of `stamps`."""
        self.header = FORMAT.header() | header
        self.stamps = {name: (stamp,) for name, stamp in stamps.items()}
        with atomic(self._path) as scratch, scratch.open("wb") as file:
            file.write(_line(self.header))
            file.writelines(map(_line, stamps.items()))

    def add(self, name: str, stamp: str) -> None:
        with self._adding:
            known = self.stamps.get(name, ())
            if stamp not in known:
                with self._path.open("ab") as file:
                    file.write(_line([name, stamp]))
                self.stamps[name] = (*known, stamp)

    def has_size_of(self, name: str, path: Path) -> bool:
        """Whether `path` is as long as a version of `name`. This reads nothing, so it suits millions of files."""
        size = f"{path.stat().st_size} "
        return any(stamp == GROWING or stamp.startswith(size) for stamp in self.stamps.get(name, ()))

    def has_contents_of(self, name: str, path: Path) -> bool:
        """Whether `path` is a version of `name`, byte for byte."""
        if not path.is_file() or not self.has_size_of(name, path):
            return False
        return GROWING in self.stamps[name] or stamp_of(path) in self.stamps[name]

    def delete(self) -> None:
        self._path.unlink(missing_ok=True)
