"""A city as binary glTF, with y up and north along -z."""

import json
import struct
from typing import Any

import numpy as np

from dreamland.cities.city import Asset, City, numbered_pictures
from dreamland.core.outputs import encoded
from dreamland.renderers.raster._kernels import layout as L
from dreamland.renderers.scenery import ground
from dreamland.renderers.scenery.atlas import texture_picture
from dreamland.renderers.scenery.library import model_library, placed
from dreamland.renderers.scenery.places import FOLIAGE
from dreamland.world import meshes as M
from dreamland.world.semantics import SemanticClass

TO_GLTF = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]], np.float32)  # right-multiplies points
_VERTEX = np.dtype([("POSITION", "<f4", 3), ("NORMAL", "<f4", 3), ("TEXCOORD_0", "<f4", 2), ("COLOR_0", "<u2", 4)])
_PAINT_HEIGHT = 0.03  # m


class _Writer:
    def __init__(self, pictures: list[np.ndarray]) -> None:
        self._pictures, self._binary = pictures, bytearray()
        self._materials: dict[tuple, int] = {}
        self.tables: dict[str, list[Any]] = {}

    def add(self, table: str, entry: dict[str, Any]) -> int:
        self.tables.setdefault(table, []).append(entry)
        return len(self.tables[table]) - 1

    def _view(self, content: bytes, **options: int) -> int:
        view = {"buffer": 0, "byteOffset": len(self._binary), "byteLength": len(content), **options}
        self._binary += content + bytes(-len(content) % 4)
        return self.add("bufferViews", view)

    def _material(self, texture: int, cutout: bool, gloss: float, *tint: float) -> int:
        """glTF cannot tint a wall and spare its windows, so a facade's colour goes into a picture of its own."""
        finish: dict[str, Any] = {"metallicFactor": 0, "roughnessFactor": round(1 - gloss, 2)}
        if texture != M.Texture.PLAIN:
            picture = texture_picture(texture) if texture < M.Texture.OWN else self._pictures[texture - M.Texture.OWN]
            if any(tint):
                picture = (
                    (picture[..., :3] * (1 + picture[..., 3:] / 255 * (np.array(tint) - 1))).round().astype(np.uint8)
                )
            kind = "png" if cutout else "jpeg"
            content = encoded(picture) if cutout else encoded(np.ascontiguousarray(picture[..., :3]), kind, quality=90)
            image = self.add("images", {"bufferView": self._view(content), "mimeType": f"image/{kind}"})
            finish["baseColorTexture"] = {"index": self.add("textures", {"source": image})}
        return self.add(
            "materials",
            {"pbrMetallicRoughness": finish} | ({"alphaMode": "MASK", "doubleSided": True} if cutout else {}),
        )

    def mesh(self, mesh: np.ndarray, origin: np.ndarray) -> int:
        colour, texture = mesh[:, M.COLOUR : M.COLOUR + 3], mesh[:, [M.TEXTURE]]
        baked = (mesh[:, [M.ROLE]] == M.Role.WALL) & (texture >= M.Texture.BRICK_FACADE) & (texture < M.Texture.OWN)
        tints = np.maximum((colour * 31).round(), 1) / 31 * baked  # to five bits, which bounds the number of pictures
        keys, groups = np.unique(
            np.hstack([mesh[:, [M.TEXTURE, M.CUTOUT, M.GLOSS]], tints]), axis=0, return_inverse=True
        )
        vertices = np.zeros((len(mesh), 3), _VERTEX)
        vertices["POSITION"] = (M.corners_of(mesh) - origin) @ TO_GLTF
        vertices["NORMAL"] = mesh[:, M.NORMALS : M.NORMALS + 9].reshape(-1, 3, 3) @ TO_GLTF
        vertices["TEXCOORD_0"] = mesh[:, M.UVS : M.UVS + 6].reshape(-1, 3, 2) * (1, -1) + (0, 1)
        vertices["COLOR_0"] = 65535 * np.insert(np.where(baked, 1, colour.clip(0, 1)) ** 2.2, 3, 1, axis=1)[:, None]
        primitives = []
        for number, key in enumerate(map(tuple, keys.tolist())):
            if key not in self._materials:
                self._materials[key] = self._material(int(key[0]), bool(key[1]), *key[2:])
            attributes = self._attributes(vertices[groups.ravel() == number].ravel(), key[0] != M.Texture.PLAIN)
            primitives.append({"attributes": attributes, "material": self._materials[key]})
        return self.add("meshes", {"primitives": primitives})

    def _attributes(self, vertices: np.ndarray, textured: bool) -> dict[str, int]:
        shared = {
            "bufferView": self._view(vertices.tobytes(), byteStride=_VERTEX.itemsize, target=34962),
            "count": len(vertices),
        }
        extent = {"min": vertices["POSITION"].min(0).tolist(), "max": vertices["POSITION"].max(0).tolist()}
        accessors: dict[str, dict[str, Any]] = {
            "POSITION": {"byteOffset": 0, "componentType": 5126, "type": "VEC3", **extent},
            "NORMAL": {"byteOffset": 12, "componentType": 5126, "type": "VEC3"},
            "COLOR_0": {"byteOffset": 32, "componentType": 5123, "type": "VEC4", "normalized": True},
        }
        if textured:
            accessors["TEXCOORD_0"] = {"byteOffset": 24, "componentType": 5126, "type": "VEC2"}
        return {name: self.add("accessors", shared | accessor) for name, accessor in accessors.items()}

    def finish(self, credit: str) -> bytes:
        about = {"version": "2.0", "generator": "Dreamland"} | ({"copyright": credit} if credit else {})
        document = {"asset": about, "scene": 0, "scenes": [{"nodes": list(range(len(self.tables["nodes"])))}]}
        text = json.dumps(
            document | self.tables | {"buffers": [{"byteLength": len(self._binary)}]}, separators=(",", ":")
        ).encode()
        text += b" " * (-len(text) % 4)
        header = struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + len(self._binary), len(text), b"JSON")
        return b"".join([header, text, struct.pack("<I4s", len(self._binary), b"BIN\0"), self._binary])


def _paint(city: City) -> np.ndarray:
    """Lane lines and zebra stripes as thin faces. Our own renderer paints them on the road instead."""
    quads = []
    for x, y, cos, sin, length, half, along, period, dash, _ in ground.paint_strokes(city.scene).tolist():
        starts = np.arange(-(along % period), length, period) if period else np.zeros(1)
        for start, end in np.clip([starts, starts + (dash if period else length)], 0, length).T.tolist():
            corners = ((start, -half), (end, -half), (end, half), (start, half))
            if end - start > 0.01:
                quads.append([(x + a * cos - b * sin, y + a * sin + b * cos, _PAINT_HEIGHT) for a, b in corners])
    return M.faces(np.reshape(quads, (-1, 4, 3)), M.Surface(SemanticClass.LANE_MARKING, (0.87, 0.87, 0.85)))


def to_glb(city: City) -> bytes:
    assets = [*city.assets, *([Asset("markings", "markings", paint)] if len(paint := _paint(city)) else [])]
    (pictures, own), library = numbered_pictures(assets), model_library()
    writer = _Writer(pictures)
    for asset, mesh in zip(assets, own, strict=True):
        centre = asset.centre.round(3)
        node = {"name": asset.id, "mesh": writer.mesh(mesh, centre), "translation": (centre @ TO_GLTF).tolist()}
        writer.add("nodes", node | {"extras": {"kind": asset.kind}})
    for name, rows in city.props.items():
        table = placed({name: rows})
        for model in np.unique(table[:, L.MODEL]).astype(int):
            mesh = library.mesh(model).copy()
            mesh[mesh[:, M.ROLE] == M.Role.PAINT, M.COLOUR : M.COLOUR + 3] *= FOLIAGE[model % len(FOLIAGE)]
            shared = writer.mesh(mesh, np.zeros(3))
            for row in table[table[:, L.MODEL] == model].astype(float):
                turn = np.arctan2(row[L.SIN], row[L.COS]) / 2
                node = {"name": name, "mesh": shared, "translation": (row[:3].round(3) @ TO_GLTF).tolist()}
                node |= {
                    "rotation": [0, np.sin(turn), 0, np.cos(turn)],
                    "scale": row[L.SCALE : L.SCALE + 3][[0, 2, 1]].tolist(),
                }
                writer.add("nodes", node)
    return writer.finish(city.layout.attribution)
