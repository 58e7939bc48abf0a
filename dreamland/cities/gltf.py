"""A city as binary glTF, with y up and north along -z."""

import json
import struct
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from dreamland.cities.contents import Asset, Contents, numbered_pictures
from dreamland.cities.props import placements
from dreamland.core.formats import JsonObject
from dreamland.core.outputs import encoded
from dreamland.renderers.scenery import ground
from dreamland.renderers.scenery.atlas import texture_picture
from dreamland.renderers.scenery.library import model_library
from dreamland.renderers.scenery.places import FOLIAGE
from dreamland.world import meshes
from dreamland.world.meshes import Role, Surface, Texture
from dreamland.world.scene import Scene
from dreamland.world.semantics import SemanticClass

TO_GLTF = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]], np.float32)  # right-multiplies points
GAMMA = 2.2  # glTF's colours are linear, and ours are sRGB
_VERTEX = np.dtype([("POSITION", "<f4", 3), ("NORMAL", "<f4", 3), ("TEXCOORD_0", "<f4", 2), ("COLOR_0", "<u2", 4)])
# OpenGL's numbers.
_FLOAT = 5126
_UNSIGNED_SHORT = 5123
_ARRAY_BUFFER = 34962
_PAINT_HEIGHT = 0.03  # m
_PAINT = Surface(SemanticClass.LANE_MARKING, (0.87, 0.87, 0.85))
_TINT_STEPS = 31  # in each of red, green and blue, which bounds the number of pictures


class _Material(NamedTuple):
    texture: int
    cutout: bool
    gloss: float
    tint: tuple[float, ...]  # of a facade's wall; all 0 for anything else


class _Writer:
    """Collects glTF's tables and its one buffer. `pictures` are the textures from `Texture.OWN` on."""

    def __init__(self, pictures: list[np.ndarray]) -> None:
        self._pictures = pictures
        self._binary = bytearray()
        self._materials: dict[_Material, int] = {}
        self._tables: dict[str, list[JsonObject]] = defaultdict(list)

    def add(self, table: str, entry: JsonObject) -> int:
        """Returns the entry's index."""
        self._tables[table].append(entry)
        return len(self._tables[table]) - 1

    def _add_view(self, content: bytes, **options: int) -> int:
        view = {"buffer": 0, "byteOffset": len(self._binary), "byteLength": len(content), **options}
        self._binary += content + bytes(-len(content) % 4)
        return self.add("bufferViews", view)

    def _add_texture(self, material: _Material) -> int:
        if material.texture < Texture.OWN:
            picture = texture_picture(material.texture)
        else:
            picture = self._pictures[material.texture - Texture.OWN]
        if any(material.tint):
            # glTF cannot tint a wall and spare its windows, so a facade's colour goes into a picture of its own.
            wall_share = picture[..., 3:] / 255
            tinted = picture[..., :3] * (1 + wall_share * (np.array(material.tint) - 1))
            picture = tinted.round().astype(np.uint8)
        if material.cutout:
            image = {"bufferView": self._add_view(encoded(picture)), "mimeType": "image/png"}
        else:
            content = encoded(np.ascontiguousarray(picture[..., :3]), "jpeg", quality=90)
            image = {"bufferView": self._add_view(content), "mimeType": "image/jpeg"}
        return self.add("textures", {"source": self.add("images", image)})

    def _material_index(self, material: _Material) -> int:
        if material not in self._materials:
            finish: JsonObject = {"metallicFactor": 0, "roughnessFactor": round(1 - material.gloss, 2)}
            if material.texture != Texture.PLAIN:
                finish["baseColorTexture"] = {"index": self._add_texture(material)}
            entry: JsonObject = {"pbrMetallicRoughness": finish}
            if material.cutout:
                entry |= {"alphaMode": "MASK", "doubleSided": True}
            self._materials[material] = self.add("materials", entry)
        return self._materials[material]

    def _add_attributes(self, vertices: np.ndarray, textured: bool) -> dict[str, int]:
        view = self._add_view(vertices.tobytes(), byteStride=_VERTEX.itemsize, target=_ARRAY_BUFFER)
        extent = {"min": vertices["POSITION"].min(0).tolist(), "max": vertices["POSITION"].max(0).tolist()}
        accessors: dict[str, JsonObject] = {
            "POSITION": {"byteOffset": 0, "componentType": _FLOAT, "type": "VEC3", **extent},
            "NORMAL": {"byteOffset": 12, "componentType": _FLOAT, "type": "VEC3"},
            "COLOR_0": {"byteOffset": 32, "componentType": _UNSIGNED_SHORT, "type": "VEC4", "normalized": True},
        }
        if textured:
            accessors["TEXCOORD_0"] = {"byteOffset": 24, "componentType": _FLOAT, "type": "VEC2"}
        shared = {"bufferView": view, "count": len(vertices)}
        return {name: self.add("accessors", shared | accessor) for name, accessor in accessors.items()}

    def add_mesh(self, mesh: np.ndarray, origin: np.ndarray) -> int:
        """Add a mesh, with its points measured from `origin`, as one primitive for each material."""
        colours = mesh[:, meshes.COLOUR : meshes.COLOUR + 3]
        textures = mesh[:, [meshes.TEXTURE]]
        is_facade = (
            (mesh[:, [meshes.ROLE]] == Role.WALL) & (textures >= Texture.BRICK_FACADE) & (textures < Texture.OWN)
        )
        tints = np.where(is_facade, np.maximum((colours * _TINT_STEPS).round(), 1) / _TINT_STEPS, 0)
        linear_colours = np.where(is_facade, 1, colours.clip(0, 1)) ** GAMMA
        uvs = mesh[:, meshes.UVS : meshes.UVS + 6].reshape(-1, 3, 2)

        vertices = np.zeros((len(mesh), 3), _VERTEX)
        vertices["POSITION"] = (meshes.corners_of(mesh) - origin) @ TO_GLTF
        vertices["NORMAL"] = mesh[:, meshes.NORMALS : meshes.NORMALS + 9].reshape(-1, 3, 3) @ TO_GLTF
        vertices["TEXCOORD_0"] = uvs * (1, -1) + (0, 1)  # glTF's v runs down the picture
        vertices["COLOR_0"] = 65535 * np.insert(linear_colours, 3, 1, axis=1)[:, None]

        looks = np.hstack([mesh[:, [meshes.TEXTURE, meshes.CUTOUT, meshes.GLOSS]], tints])
        distinct_looks, look_of_triangle = np.unique(looks, axis=0, return_inverse=True)
        primitives = []
        for number, (texture, cutout, gloss, *tint) in enumerate(distinct_looks.tolist()):
            material = self._material_index(_Material(int(texture), bool(cutout), gloss, tuple(tint)))
            chosen = vertices[look_of_triangle.ravel() == number].ravel()
            attributes = self._add_attributes(chosen, textured=texture != Texture.PLAIN)
            primitives.append({"attributes": attributes, "material": material})
        return self.add("meshes", {"primitives": primitives})

    def finish(self, credit: str) -> bytes:
        """The whole file."""
        about = {"version": "2.0", "generator": "Dreamland"}
        if credit:
            about["copyright"] = credit
        document = {
            "asset": about,
            "scene": 0,
            "scenes": [{"nodes": list(range(len(self._tables["nodes"])))}],
            **self._tables,
            "buffers": [{"byteLength": len(self._binary)}],
        }
        text = json.dumps(document, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 4)
        chunks = [struct.pack("<I4s", len(text), b"JSON"), text]
        chunks += [struct.pack("<I4s", len(self._binary), b"BIN\0"), bytes(self._binary)]
        header = struct.pack("<4sII", b"glTF", 2, 12 + sum(map(len, chunks)))
        return b"".join([header, *chunks])


def _paint_mesh(scene: Scene) -> np.ndarray:
    """Lane lines and zebra stripes as thin faces. Our own renderer paints them on the road instead."""
    quads = []
    for (x, y), (cos, sin), length, half_width, along, period, dash, _ in ground.paint_strokes(scene).tolist():
        starts = np.arange(-(along % period), length, period) if period else np.zeros(1)
        ends = starts + (dash if period else length)
        for start, end in np.clip([starts, ends], 0, length).T.tolist():
            if end - start > 0.01:
                corners = ((start, -half_width), (end, -half_width), (end, half_width), (start, half_width))
                quads.append(
                    [
                        (x + ahead * cos - left * sin, y + ahead * sin + left * cos, _PAINT_HEIGHT)
                        for ahead, left in corners
                    ]
                )
    return meshes.faces(np.reshape(quads, (-1, 4, 3)), _PAINT)


def _add_props(writer: _Writer, city: Contents) -> None:
    """Each model is one mesh, which a node for each of its props shares."""
    for group in placements(city.props):
        mesh = model_library().mesh(group.model).copy()
        is_painted = mesh[:, meshes.ROLE] == Role.PAINT
        mesh[is_painted, meshes.COLOUR : meshes.COLOUR + 3] *= FOLIAGE[group.model % len(FOLIAGE)]
        mesh_index = writer.add_mesh(mesh, np.zeros(3))
        for (x, y), heading, scale in zip(group.positions.round(3), group.headings, group.scales, strict=True):
            node = {
                "name": group.kind,
                "mesh": mesh_index,
                "translation": ((x, y, 0) @ TO_GLTF).tolist(),
                "rotation": [0, np.sin(heading / 2), 0, np.cos(heading / 2)],
                "scale": (scale @ np.abs(TO_GLTF)).tolist(),
            }
            writer.add("nodes", node)


def to_glb(city: Contents) -> bytes:
    """The city as a .glb file, in which each asset is a node at its centre, named by its id."""
    assets = list(city.assets)
    paint = _paint_mesh(city.scene)
    if len(paint):
        assets.append(Asset("markings", "markings", paint))
    pictures, asset_meshes = numbered_pictures(assets)
    writer = _Writer(pictures)
    for asset, mesh in zip(assets, asset_meshes, strict=True):
        centre = asset.centre.round(3)
        node = {
            "name": asset.id,
            "mesh": writer.add_mesh(mesh, centre),
            "translation": (centre @ TO_GLTF).tolist(),
            "extras": {"kind": asset.kind},
        }
        writer.add("nodes", node)
    _add_props(writer, city)
    return writer.finish(city.layout.attribution)
