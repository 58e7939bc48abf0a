"""Wavefront OBJ, through trimesh."""

import io
import re
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dreamland.cities.importing.pieces import Neighbours, Piece, check_triangle_count, texture_array
from dreamland.core import checks

if TYPE_CHECKING:
    from trimesh import Trimesh

_OBJECT_OR_GROUP = re.compile(r"^([og])(?:[ \t]+(.*))?$", re.MULTILINE)
_RELATIVE_INDEX = re.compile(r"^f .*-", re.MULTILINE)


class _Section(NamedTuple):
    """The faces that follow an `o` or a `g` line."""

    object_name: str
    group_name: str


def _with_absolute_indices(text: str) -> str:
    """A negative index counts back from its own line, and trimesh would count from the end of the file."""
    if not _RELATIVE_INDEX.search(text):
        return text
    seen: Counter[str] = Counter()

    def absolute(corner: str) -> str:
        indices = zip(("v", "vt", "vn"), corner.split("/"), strict=False)
        return "/".join(str(seen[kind] + 1 + int(index)) if "-" in index else index for kind, index in indices)

    lines = []
    for line in text.split("\n"):
        keyword, _, rest = line.partition(" ")
        seen[keyword] += 1
        lines.append("f " + " ".join(map(absolute, rest.split())) if keyword == "f" else line)
    return "\n".join(lines)


def _numbered_sections(text: str) -> tuple[str, list[_Section]]:
    """The text with each object or group as an object named by a number, since trimesh runs their names together."""
    current = _Section("", "")
    numbers = {current: 0}

    def renumber(line: re.Match[str]) -> str:
        nonlocal current
        name = (line[2] or "").strip()
        current = _Section(name, "") if line[1] == "o" else _Section(current.object_name, name)
        return f"o {numbers.setdefault(current, len(numbers))}"

    return "o 0\n" + _OBJECT_OR_GROUP.sub(renumber, text), list(numbers)


def _piece(mesh: "Trimesh", section: _Section, pictures: dict[int, np.ndarray]) -> Piece:
    """`pictures` holds the textures that are decoded so far, by the `id` of their images."""
    names = tuple(name for name in (section.group_name, section.object_name) if name)
    owner = "/".join(dict.fromkeys(reversed(names))) or "object"
    corners = np.array(mesh.triangles)
    if mesh.visual is not None and mesh.visual.kind == "vertex":
        return Piece(owner, names, corners, colours=mesh.visual.face_colors[:, :3] / 255)  # type: ignore[union-attr]
    material = getattr(mesh.visual, "material", None)
    if material is None or not material.kwargs:  # trimesh makes a material up for faces that have only coordinates
        return Piece(owner, names, corners)
    uvs = getattr(mesh.visual, "uv", None)
    if material.image is None or uvs is None:
        return Piece(owner, names, corners, colours=np.tile(material.diffuse[:3] / 255, (len(corners), 1)))
    if id(material.image) not in pictures:
        pictures[id(material.image)] = texture_array(material.image, cutout=False, earlier_textures=len(pictures))
    white = np.ones((len(corners), 3))
    return Piece(owner, names, corners, colours=white, picture=pictures[id(material.image)], uvs=uvs[mesh.faces])


def read_obj(path: Path, neighbours: Neighbours) -> list[Piece]:
    """Each object, group and material as a piece, in the file's own axes and units."""
    trimesh = checks.require("trimesh", "city")
    text = path.read_text(encoding="utf-8-sig", errors="replace").replace("\t", " ")
    text, sections = _numbered_sections(_with_absolute_indices(text))
    try:
        scene = trimesh.load_scene(
            io.StringIO(text), "obj", resolver=neighbours, process=False, split_objects=True, group_material=True
        )
    except Exception as error:  # trimesh raises whatever its parsing meets
        raise EOFError(repr(error)) from error
    # A mesh's name is its section's number, and then perhaps "_" and its material.
    meshes = [(int(name.split("_")[0]), mesh) for name, mesh in scene.geometry.items() if hasattr(mesh, "faces")]
    meshes.sort(key=lambda numbered: numbered[0])
    check_triangle_count(sum(len(mesh.faces) for _, mesh in meshes))
    pictures: dict[int, np.ndarray] = {}
    return [_piece(mesh, sections[number], pictures) for number, mesh in meshes if len(mesh.faces)]
