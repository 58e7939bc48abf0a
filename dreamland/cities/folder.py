"""A city's folder as an output: which of its files are the city's, and which a user's."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from dreamland.core.errors import InTheWayError
from dreamland.core.folders import OutputFolder
from dreamland.core.formats import JsonObject
from dreamland.core.outputs import PathLike
from dreamland.core.unrecorded import is_our_video, json_object

DESIGN = "design.json"
PREVIEW = "preview.png"
FLIGHT = "flythrough.mp4"
_CITY_FILES = ("city.json", "city.npz", "city.glb")


def _unrecorded(folder: Path) -> list[Path]:
    stored = json_object(folder / "city.json")
    if stored.get("format") != "dreamland-city":
        return []
    files = [folder / name for name in (*_CITY_FILES, PREVIEW)]
    if json_object(folder / DESIGN) == stored.get("design"):
        files.append(folder / DESIGN)
    if is_our_video(folder / FLIGHT):
        files.append(folder / FLIGHT)
    return [path for path in files if path.is_file()]


def _is_within(part: object, whole: object) -> bool:
    if isinstance(part, dict) and isinstance(whole, dict):
        return all(key in whole and _is_within(value, whole[key]) for key, value in part.items())
    return part == whole


def follows_design_file(design: JsonObject | None, folder: PathLike) -> bool:
    """Whether `folder` has a design.json, and a city's `design` has everything that it says."""
    stored = json_object(Path(folder) / DESIGN)
    return bool(stored) and _is_within(stored, design)


@contextmanager
def replacing_city(
    out: PathLike, other_names: Sequence[str] = (), inputs: Iterable[Path] = (), keep_design: bool = False
) -> Iterator[Path]:
    """Hold the folder `out`, and yield an empty one whose files replace its city when the block ends.

    Args:
        out: The city's folder.
        other_names: Of the files that will be written besides the city's own, such as `PREVIEW`.
        inputs: The files that the city is made from.
        keep_design: Whether the city is built from the folder's design.json, which then stays as the user saved it.
    """
    outputs = [*_CITY_FILES, DESIGN, *other_names]
    try:
        with (
            OutputFolder(out, "city", outputs, inputs) as folder,
            folder.replacing(_unrecorded, keep=[DESIGN] if keep_design else []) as staging,
        ):
            yield staging
    except InTheWayError as error:
        if error.path.name == DESIGN and json_object(error.path).get("format") == "dreamland-design":
            advice = "Build from it with --design, delete it, or choose a new --out."
            raise InTheWayError(f"{error.path} has been edited. {advice}", error.path) from error
        raise
