"""A glTF file's scene as pieces. trimesh would ignore instances, quantisation and texture transforms in silence."""

import io
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from dreamland.cities.gltf import GAMMA
from dreamland.cities.importing.gltf_data import DRACO, MESHOPT, GltfFile
from dreamland.cities.importing.pieces import Neighbours, Piece, check_triangle_count, texture_array
from dreamland.core.formats import JsonObject

_INSTANCING = "EXT_mesh_gpu_instancing"
_TRANSFORM = "KHR_texture_transform"
_SPECULAR_GLOSSINESS = "KHR_materials_pbrSpecularGlossiness"
_OTHER_PICTURES = ("EXT_texture_webp", "EXT_texture_avif")
_UNDERSTOOD = (DRACO, *MESHOPT, _INSTANCING, _TRANSFORM, *_OTHER_PICTURES, "KHR_mesh_quantization")
_IGNORED_PREFIXES = ("KHR_materials_", "KHR_lights_", "EXT_lights_")  # they change only the shading
# A primitive's modes. Those below these are points and lines.
_TRIANGLES = 4
_STRIP = 5
_FAN = 6


class _Placed(NamedTuple):
    """A node, with what it has from those above it."""

    number: int
    matrix: np.ndarray  # (4, 4), from its parent's frame to the scene's
    inherited_names: tuple[str, ...]


def _matrices(translations: np.ndarray, rotations: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """(N, 4, 4), from rows of each that broadcast together. Rotations are quaternions x, y, z, w."""
    linear = Rotation.from_quat(np.array(rotations, float)).as_matrix() * scales[:, None]
    matrices = np.tile(np.eye(4), (max(len(linear), len(translations)), 1, 1))
    matrices[:, :3, :3] = linear
    matrices[:, :3, 3] = translations
    return matrices


def _node_matrix(node: JsonObject) -> np.ndarray:
    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T
    (matrix,) = _matrices(
        np.array([node.get("translation", (0, 0, 0))], float),
        np.array([node.get("rotation", (0, 0, 0, 1))], float),
        np.array([node.get("scale", (1, 1, 1))], float),
    )
    return matrix


def _faces(indices: np.ndarray, mode: int) -> np.ndarray:
    """(N, 3)."""
    if mode == _TRIANGLES:
        return indices.reshape(-1, 3)
    faces = np.column_stack([indices[:-2], indices[1:-1], indices[2:]])
    if mode == _FAN:
        faces[:, 0] = indices[0]
    else:  # every second triangle of a strip faces the other way
        faces[1::2] = faces[1::2, [1, 0, 2]]
    return faces


def _transformed_uvs(uvs: np.ndarray, transform: JsonObject) -> np.ndarray:
    """glTF's coordinates (N, 2) after a texture's transform, and with v turned to run up."""
    cos = np.cos(transform.get("rotation", 0))
    sin = np.sin(transform.get("rotation", 0))
    turned = uvs * np.array(transform.get("scale", (1, 1)), float) @ np.array([[cos, -sin], [sin, cos]])
    return (turned + transform.get("offset", (0, 0))) * (1, -1) + (0, 1)


def _moved(piece: Piece, matrix: np.ndarray) -> Piece:
    corners = piece.corners @ matrix[:3, :3].T + matrix[:3, 3]
    if np.linalg.det(matrix[:3, :3]) >= 0:
        return replace(piece, corners=corners)
    # A mirror turns each triangle over.
    return replace(piece, corners=corners[:, ::-1], uvs=None if piece.uvs is None else piece.uvs[:, ::-1])


class _Reader:
    def __init__(self, file: GltfFile) -> None:
        self._file = file
        self._document = file.document
        self._pictures: dict[tuple[int, bool], np.ndarray | None] = {}
        self._meshes: dict[int, list[Piece]] = {}
        self._owners: Counter[str] = Counter()
        self._triangle_count = 0

    def _picture(self, texture_number: int, cutout: bool) -> np.ndarray | None:
        """None if its file is missing, which `Neighbours` reports."""
        texture = self._document["textures"][texture_number]
        others = [texture["extensions"][name] for name in _OTHER_PICTURES if name in texture.get("extensions", ())]
        sources = [entry["source"] for entry in (texture, *others) if "source" in entry]
        if not sources:
            return None
        key = (sources[0], cutout)
        if key not in self._pictures:
            entry = self._document["images"][sources[0]]
            try:
                content = self._file.linked(entry["uri"]) if "uri" in entry else self._file.view(entry["bufferView"])
            except FileNotFoundError:
                self._pictures[key] = None
            else:
                image = Image.open(io.BytesIO(content), formats=("png", "jpeg", "webp", "avif", "gif", "bmp"))
                self._pictures[key] = texture_array(image, cutout, earlier_textures=len(self._pictures))
        return self._pictures[key]

    def _primitive(self, primitive: JsonObject) -> Piece:
        """In its mesh's frame, and with no names yet."""
        material = self._document["materials"][primitive["material"]] if "material" in primitive else {}
        finish = material.get("pbrMetallicRoughness", {})
        older_finish = material.get("extensions", {}).get(_SPECULAR_GLOSSINESS, {})
        factor = older_finish.get("diffuseFactor", finish.get("baseColorFactor", (1, 1, 1, 1)))
        texture = older_finish.get("diffuseTexture", finish.get("baseColorTexture", {}))
        transform = texture.get("extensions", {}).get(_TRANSFORM, {})
        uv_name = f"TEXCOORD_{transform.get('texCoord', texture.get('texCoord', 0))}"

        attributes, indices = self._file.vertices(primitive, wanted=("POSITION", "COLOR_0", uv_name))
        mode = _TRIANGLES if DRACO in primitive.get("extensions", ()) else primitive.get("mode", _TRIANGLES)
        faces = _faces(indices, mode)
        check_triangle_count(self._triangle_count + len(faces))
        corners = attributes["POSITION"][faces].astype(float).reshape(len(faces), 3, 3)
        piece = Piece("", (), corners, two_sided=bool(material.get("doubleSided")))
        if "material" in primitive or "COLOR_0" in attributes:
            colours = np.ones((len(faces), 3)) * np.array(factor[:3], float)
            if "COLOR_0" in attributes:
                colours *= attributes["COLOR_0"][faces, :3].mean(axis=1)
            piece = replace(piece, colours=np.nan_to_num(colours).clip(0, 1) ** (1 / GAMMA))
        if texture and uv_name in attributes:
            picture = self._picture(texture["index"], cutout=material.get("alphaMode") == "MASK")
            if picture is not None:
                piece = replace(piece, picture=picture, uvs=_transformed_uvs(attributes[uv_name], transform)[faces])
        return piece

    def _mesh(self, number: int) -> list[Piece]:
        if number not in self._meshes:
            self._meshes[number] = []
            for primitive in self._document["meshes"][number]["primitives"]:
                is_a_surface = primitive.get("mode", _TRIANGLES) in (_TRIANGLES, _STRIP, _FAN)
                if is_a_surface and "POSITION" in primitive["attributes"]:
                    piece = self._primitive(primitive)
                    if len(piece.corners):
                        self._meshes[number].append(piece)
        return self._meshes[number]

    def _instances(self, node: JsonObject, triangles_each: int) -> np.ndarray:
        """The matrices (N, 4, 4) of a mesh's copies within its node. Without the extension, there is one."""
        accessors = node.get("extensions", {}).get(_INSTANCING, {}).get("attributes", {})
        given = {name: self._file.accessor(number) for name, number in accessors.items()}
        self._triangle_count += triangles_each * max(map(len, given.values()), default=1)
        check_triangle_count(self._triangle_count)
        if not given:
            return np.eye(4)[None]
        return _matrices(
            given.get("TRANSLATION", np.zeros((1, 3))),
            given.get("ROTATION", np.array([[0, 0, 0, 1]])),
            given.get("SCALE", np.ones((1, 3))),
        )

    def _unique(self, name: str) -> str:
        self._owners[name] += 1
        return name if self._owners[name] == 1 else self._unique(f"{name}_{self._owners[name] - 1}")

    def _node_pieces(self, node: JsonObject, matrix: np.ndarray, inherited_names: tuple[str, ...]) -> Iterator[Piece]:
        pieces = self._mesh(node["mesh"])
        if not pieces:
            return
        mesh_name = self._document["meshes"][node["mesh"]].get("name")
        names = tuple(str(name) for name in (node.get("name"), mesh_name, *inherited_names) if name)
        for instance in self._instances(node, sum(len(piece.corners) for piece in pieces)):
            owner = self._unique(names[0] if names else "object")
            for piece in pieces:
                yield replace(_moved(piece, matrix @ instance), owner=owner, names=names)

    def pieces(self) -> Iterator[Piece]:
        """Those of the default scene, depth first."""
        scenes = self._document.get("scenes") or [{}]
        roots = scenes[self._document.get("scene", 0)].get("nodes", [])
        waiting = [_Placed(number, np.eye(4), ()) for number in reversed(roots)]
        seen = set()
        while waiting:
            placed = waiting.pop()
            if placed.number in seen:
                raise ValueError(f"its node {placed.number} has two parents, which glTF forbids")
            seen.add(placed.number)
            node = self._document["nodes"][placed.number]
            matrix = placed.matrix @ _node_matrix(node)
            if "mesh" in node:
                yield from self._node_pieces(node, matrix, placed.inherited_names)
            names = placed.inherited_names
            if node.get("name"):  # optimisers put a named node's mesh in a child, so two names are handed down
                names = (str(node["name"]), *names[:1])
            waiting += [_Placed(child, matrix, names) for child in reversed(node.get("children", []))]


def read_gltf(path: Path, neighbours: Neighbours) -> list[Piece]:
    """Each primitive of each node and instance as a piece, in the file's own axes and units."""
    file = GltfFile(path, neighbours)
    for name in file.document.get("extensionsRequired", ()):
        if name == "KHR_texture_basisu":
            raise ValueError(f"its textures are KTX2 ({name}). Export it with PNG, JPEG or WebP ones")
        if name not in _UNDERSTOOD and not name.startswith(_IGNORED_PREFIXES):
            raise ValueError(f"it needs the glTF extension {name}, which Dreamland does not read. Export it without")
    return list(_Reader(file).pieces())
