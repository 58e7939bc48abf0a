"""The name and version that every stored file carries, written and checked in one place."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dreamland.core.outputs import read_json

JsonObject = dict[str, Any]


@dataclass(frozen=True)
class Format:
    """A kind of stored file.

    Attributes:
        name: The header's `format`, such as "dreamland-episode".
        version: The version that this release writes. It reads every version from 1 to this one.
        what: The kind in a user's words, with its article, such as "a Dreamland episode".
    """

    name: str
    version: int
    what: str

    def header(self) -> JsonObject:
        """The keys that begin a file of this format."""
        return {"format": self.name, "version": self.version}

    def matches(self, header: object) -> bool:
        """Whether parsed JSON names this format, of any version."""
        return isinstance(header, dict) and header.get("format") == self.name

    def check(self, header: object, source: str | Path = "it") -> JsonObject:
        """Return parsed JSON if it is an object of this format, with a version that this release reads.

        Args:
            header: The parsed JSON.
            source: What the message calls the file. The default suits a caller that adds the path itself.

        Raises:
            ValueError: It is of another format, or its version is missing or later than this release's.
        """
        if not isinstance(header, dict) or not self.matches(header):
            raise ValueError(f"{source} is not {self.what}.")
        version = header.get("version")
        if isinstance(version, bool) or not isinstance(version, int | float) or version < 1 or version % 1:
            raise ValueError(f"{source} has no valid version: {version!r}.")
        if version > self.version:
            raise ValueError(
                f"{source} has version {version} and this release reads {self.version}; upgrade Dreamland."
            )
        return header

    def read(self, path: Path, limit: int = 2**31, unique: bool = False) -> JsonObject:
        """Read and `check` a JSON file. `limit` (bytes) and `unique` are as in `read_json`."""
        return self.check(read_json(path, limit, unique), path)
