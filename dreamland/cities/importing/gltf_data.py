"""A glTF file's JSON and its arrays, whether plain, quantised, sparse, or compressed with Draco or meshopt."""

import base64
import json
import struct
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from dreamland.cities.importing.pieces import MAX_BYTES, Neighbours
from dreamland.core import checks
from dreamland.core.formats import JsonObject

DRACO = "KHR_draco_mesh_compression"
MESHOPT = ("EXT_meshopt_compression", "KHR_meshopt_compression")
_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}
_GLB_HEADER = struct.Struct("<4sII")  # "glTF", the version, the file's length
_CHUNK_HEADER = struct.Struct("<I4s")  # the length, the kind


def _glb_chunks(content: bytes) -> dict[bytes, memoryview]:
    _, version, length = _GLB_HEADER.unpack_from(content)
    if version != 2:
        raise ValueError(f"it is glTF {version}. Export it as glTF 2.0")
    if length > len(content):
        raise EOFError(f"it has {len(content):,} of its {length:,} bytes")
    chunks: dict[bytes, memoryview] = {}
    position = _GLB_HEADER.size
    while position < length:
        size, kind = _CHUNK_HEADER.unpack_from(content, position)
        position += _CHUNK_HEADER.size
        chunks.setdefault(kind, memoryview(content)[position : position + size])
        position += size
    return chunks


def _real_values(values: np.ndarray, accessor: JsonObject) -> np.ndarray:
    """Normalised integers stand for fractions of the largest that their type holds."""
    if not accessor.get("normalized") or values.dtype.kind == "f":
        return values
    return np.maximum(values / np.iinfo(_COMPONENTS[accessor["componentType"]]).max, -1)


class GltfFile:
    """A .glb or a .gltf, whichever its bytes say that it is.

    Attributes:
        document: its JSON.
    """

    def __init__(self, path: Path, neighbours: Neighbours) -> None:
        content = path.read_bytes()
        chunks = _glb_chunks(content) if content.startswith(b"glTF") else {b"JSON": memoryview(content)}
        self.document: JsonObject = json.loads(bytes(chunks[b"JSON"]))
        version = str(self.document["asset"]["version"])
        if not version.startswith("2"):
            raise ValueError(f"it is glTF {version}. Export it as glTF 2.0")
        self._neighbours = neighbours
        self._buffers = {0: chunks[b"BIN\0"]} if b"BIN\0" in chunks else {}
        self._views: dict[int, memoryview] = {}
        self._unpacked_bytes = 0

    def _count_unpacked(self, size: int) -> None:
        self._unpacked_bytes += checks.integer("A size", size, 0)
        if self._unpacked_bytes > 2 * MAX_BYTES:
            raise ValueError(f"it unpacks to more than the limit of {2 * MAX_BYTES >> 30} GiB")

    def linked(self, uri: str) -> bytes:
        """The content of a data URI, or of a file beside this one."""
        if uri.startswith("data:"):
            _, _, encoded = uri.partition(",")
            return base64.b64decode(encoded)
        return self._neighbours.get(unquote(uri))

    def _stretch(self, entry: JsonObject) -> memoryview:
        """The bytes that an entry names by its `buffer`, `byteOffset` and `byteLength`."""
        number = entry["buffer"]
        if number not in self._buffers:
            self._buffers[number] = memoryview(self.linked(self.document["buffers"][number]["uri"]))
        start = entry.get("byteOffset", 0)
        content = self._buffers[number][start : start + entry["byteLength"]]
        if len(content) != entry["byteLength"]:
            raise EOFError("a buffer is too short")
        return content

    def _without_meshopt(self, packing: JsonObject) -> memoryview:
        meshopt = checks.require("meshopt", "city")
        count = packing["count"]
        stride = packing["byteStride"]
        self._count_unpacked(count * stride)
        packed = bytes(self._stretch(packing))
        try:
            values = meshopt.decode_gltf_buffer(packed, count, stride, packing["mode"], packing.get("filter"))
        except (RuntimeError, ValueError) as error:
            raise EOFError(f"its meshopt data cannot be decoded ({error})") from error
        return memoryview(values.tobytes())

    def view(self, number: int) -> memoryview:
        """A buffer view's bytes."""
        if number not in self._views:
            entry = self.document["bufferViews"][number]
            packings = [entry["extensions"][name] for name in MESHOPT if name in entry.get("extensions", ())]
            self._views[number] = self._without_meshopt(packings[0]) if packings else self._stretch(entry)
        return self._views[number]

    def _rows(self, entry: JsonObject, component: int, count: int, width: int) -> np.ndarray:
        """The array that starts at an entry's `bufferView` and `byteOffset`. NumPy checks that it fits."""
        dtype = np.dtype(_COMPONENTS[component])
        stride = self.document["bufferViews"][entry["bufferView"]].get("byteStride") or width * dtype.itemsize
        content = self.view(entry["bufferView"])
        return np.ndarray((count, width), dtype, content, entry.get("byteOffset", 0), (stride, dtype.itemsize))

    def accessor(self, number: int) -> np.ndarray:
        """An accessor's values (count, width)."""
        entry = self.document["accessors"][number]
        component = entry["componentType"]
        width = _WIDTHS[entry["type"]]
        if "bufferView" in entry:
            values = self._rows(entry, component, entry["count"], width)
        else:
            self._count_unpacked(8 * entry["count"] * width)
            values = np.zeros((entry["count"], width), _COMPONENTS[component])
        if sparse := entry.get("sparse"):
            changed = self._rows(sparse["indices"], sparse["indices"]["componentType"], sparse["count"], 1).ravel()
            values = values.copy()
            values[changed] = self._rows(sparse["values"], component, sparse["count"], width)
        return _real_values(values, entry)

    def vertices(self, primitive: JsonObject, wanted: tuple[str, ...]) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Those of the `wanted` attributes that a primitive has, by name, and its indices (N,)."""
        accessors = {name: number for name, number in primitive["attributes"].items() if name in wanted}
        draco = primitive.get("extensions", {}).get(DRACO)
        if draco is None:
            attributes = {name: self.accessor(number) for name, number in accessors.items()}
            if "indices" in primitive:
                return attributes, self.accessor(primitive["indices"]).ravel()
            return attributes, np.arange(len(attributes["POSITION"]))
        library = checks.require("DracoPy", "city")
        packed = bytes(self.view(draco["bufferView"]))
        try:
            mesh = library.decode(packed)
        except Exception as error:  # DracoPy's errors have no base class of their own
            raise EOFError(f"its Draco data cannot be decoded ({error})") from error
        attributes = {}
        for name, number in accessors.items():
            if name in draco["attributes"]:
                values = mesh.get_attribute_by_unique_id(draco["attributes"][name])["data"]
                attributes[name] = _real_values(values, self.document["accessors"][number])
            else:
                attributes[name] = self.accessor(number)
        return attributes, np.ravel(mesh.faces)
