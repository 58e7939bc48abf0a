"""Telling the files that Dreamland wrote where there is no record, as in the folders of 0.2.0."""

from pathlib import Path

from dreamland.core.formats import JsonObject
from dreamland.core.outputs import read_json

_VIDEO_MARKS = (b"x264 - core", b"crf=10.0")  # x264 notes its settings, and this quality is seldom anyone else's
_VIDEO_HEAD = 4096  # bytes


def json_object(path: Path) -> JsonObject:
    """What a JSON file holds, or nothing if it is missing or is not a JSON object."""
    try:
        stored = read_json(path)
    except (OSError, ValueError):
        return {}
    return stored if isinstance(stored, dict) else {}


def is_our_video(path: Path) -> bool:
    """Whether there is a file at `path` that was encoded as `outputs.video_writer` encodes."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(_VIDEO_HEAD)
    return all(mark in head for mark in _VIDEO_MARKS)
