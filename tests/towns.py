"""Small made-up 3D towns, and writers of OBJ and glTF that share no code with the readers. Axes are glTF's: y is up."""

import io
import json
import struct

import numpy as np
from PIL import Image

COMPONENTS = {"int8": 5120, "uint8": 5121, "int16": 5122, "uint16": 5123, "uint32": 5125, "float32": 5126}


def quad(*corners):
    return np.array(corners, float)[[[0, 1, 2], [0, 2, 3]]]


def sheet(x, z, width, depth, y=0.0):
    """Triangles (2, 3, 3) that face up."""
    return quad((x, y, z), (x, y, z + depth), (x + width, y, z + depth), (x + width, y, z))


def walls(x, z, width, depth, top, bottom=0.0):
    ring = [(x, z), (x, z + depth), (x + width, z + depth), (x + width, z)]
    sides = zip(ring, ring[1:] + ring[:1], strict=True)
    return np.concatenate([quad((a, bottom, b), (c, bottom, d), (c, top, d), (a, top, b)) for (a, b), (c, d) in sides])


def box(x, z, width, depth, top, bottom=0.0):
    floor = sheet(x, z, width, depth, bottom)[:, ::-1]
    return np.concatenate([walls(x, z, width, depth, top, bottom), sheet(x, z, width, depth, top), floor])


GROUND = sheet(0, 0, 100, 100)
HOUSES = {f"house_{number}": box(10 + 30 * number, 20, 20, 10, 12) for number in range(3)}  # 200 m² each
TOWN = {"ground": GROUND, "road": sheet(0, 46, 100, 8, 0.02), **HOUSES}


def obj(objects, keyword="o", relative=False):
    lines = []
    count = 0
    for name, triangles in objects.items():
        lines += [f"{keyword} {name}"] if keyword else []
        lines += [f"v {x} {y} {z}" for x, y, z in triangles.reshape(-1, 3)]
        indices = np.arange(3 * len(triangles)) + (-3 * len(triangles) if relative else count + 1)
        lines += [f"f {a} {b} {c}" for a, b, c in indices.reshape(-1, 3)]
        count += 3 * len(triangles)
    return "\n".join(lines) + "\n"


def png(colour=(0, 0, 255)):
    Image.new("RGB", (4, 4), colour).save(buffer := io.BytesIO(), "png")
    return buffer.getvalue()


class Gltf:
    def __init__(self, objects=None):
        self.document = {"asset": {"version": "2.0"}, "scenes": [{"nodes": []}]}
        self.binary = b""
        for name, triangles in (objects or {}).items():
            self.node(name, {"attributes": {"POSITION": self.accessor(triangles.reshape(-1, 3).astype("f4"))}})

    def add(self, table, entry):
        self.document.setdefault(table, []).append(entry)
        return len(self.document[table]) - 1

    def stretch(self, content):
        entry = {"buffer": 0, "byteOffset": len(self.binary), "byteLength": len(content)}
        self.binary += content + bytes(-len(content) % 4)
        return entry

    def view(self, content, **more):
        return self.add("bufferViews", self.stretch(content) | more)

    def accessor(self, rows, stored=True, **more):
        kind = "SCALAR" if rows.ndim == 1 else f"VEC{rows.shape[1]}"
        entry = {"componentType": COMPONENTS[rows.dtype.name], "count": len(rows), "type": kind}
        return self.add("accessors", entry | ({"bufferView": self.view(rows.tobytes())} if stored else {}) | more)

    def node(self, name, primitive, **more):
        mesh = self.add("meshes", {"primitives": [primitive]})
        self.document["scenes"][0]["nodes"].append(self.add("nodes", {"name": name, "mesh": mesh} | more))

    def textured(self, image=None, **texture_info):
        source = self.add("images", image or {"bufferView": self.view(png()), "mimeType": "image/png"})
        texture = {"index": self.add("textures", {"source": source})} | texture_info
        return self.add("materials", {"pbrMetallicRoughness": {"baseColorTexture": texture}})

    def glb(self):
        text = json.dumps(self.document | {"buffers": [{"byteLength": len(self.binary)}]}).encode()
        text += b" " * (-len(text) % 4)
        body = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(self.binary), b"BIN\0")
        return struct.pack("<4sII", b"glTF", 2, 12 + len(body) + len(self.binary)) + body + self.binary
