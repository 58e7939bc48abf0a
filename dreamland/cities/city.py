"""A built city, and its folder. docs/formats.md describes the files."""

import io
import json
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import shapely
import xxhash

from dreamland.cities.layout import MAX_SIDE, Layout
from dreamland.core import checks
from dreamland.core.outputs import PathLike, atomic, read_json
from dreamland.renderers.scenery.places import LAWN
from dreamland.renderers.scenery.stage import Stage
from dreamland.world import geometry, meshes, scenery
from dreamland.world.meshes import Texture
from dreamland.world.scene import Marking, Scene
from dreamland.world.scenery import CityMeshes, Props

FORMAT, VERSION = "dreamland-city", 1
MAX_BYTES = 2 * 2**30  # of each file, unpacked
_SURROUNDINGS = 30_000.0  # m of open land around the city
_LAND = LAWN.but(tile=45.0)  # large, so that no pattern shows from the air


@dataclass(frozen=True, eq=False)
class Asset:
    """A building, or all of one kind of ground."""

    id: str
    kind: str  # "building", or the name of the ground, such as "roads"
    mesh: np.ndarray  # in the city's frame
    picture: np.ndarray | None = None  # uint8 RGB or RGBA, for the triangles whose texture is `Texture.OWN`

    @property
    def bounds(self) -> np.ndarray:
        corners = meshes.corners_of(self.mesh)
        return np.array([corners.min((0, 1)), corners.max((0, 1))], float)

    @property
    def centre(self) -> np.ndarray:
        return self.bounds.mean(axis=0)


def numbered_pictures(assets: Sequence[Asset]) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The assets' different pictures, and their meshes with each picture's own texture number."""
    places = {id(asset.picture): asset.picture for asset in assets if asset.picture is not None}
    numbers, own = {key: number for number, key in enumerate(places)}, []
    for asset in assets:
        own.append(asset.mesh if asset.picture is None else asset.mesh.copy())
        if asset.picture is not None:
            own[-1][asset.mesh[:, meshes.TEXTURE] == Texture.OWN, meshes.TEXTURE] += numbers[id(asset.picture)]
    return list(places.values()), own


@dataclass(frozen=True, eq=False)
class City:
    layout: Layout
    assets: tuple[Asset, ...]
    props: Props = field(default_factory=dict)
    markings: tuple[Marking, ...] = ()
    crossings: shapely.Geometry = field(default_factory=shapely.MultiPolygon)
    design: dict[str, Any] | None = None  # as in design.json; an imported city has none
    record: dict[str, Any] = field(default_factory=dict)  # how it was built

    @cached_property
    def scene(self) -> Scene:
        """For the renderer. Its route is only a diagonal."""
        (pictures, own), crop = numbered_pictures(self.assets), shapely.box(*self.layout.bounds)
        land = crop.buffer(_SURROUNDINGS, join_style="mitre")
        # An imported city may have no ground, so the land goes on beneath it.
        flat = [meshes.slab(land - crop, 0, _LAND) if self.design else meshes.slab(land, -0.3, _LAND)]
        standing = [flat[0][:0]]
        for asset, mesh in zip(self.assets, own, strict=True):
            (flat if asset.kind != "building" and asset.bounds[1, 2] < 1 else standing).append(mesh)
        corners = np.reshape(self.layout.bounds, (2, 2))
        city = CityMeshes(corners, meshes.join(*flat), meshes.join(*standing), pictures)
        return Scene(
            shapely.Polygon(), corners, crosswalks=self.crossings, markings=self.markings, props=self.props, city=city
        )

    @cached_property
    def fingerprint(self) -> str:
        """Of its layout and its props, which decide where one can go."""
        props = b"".join(rows.tobytes() for rows in self.props.values())
        return xxhash.xxh3_64_hexdigest(json.dumps(self.layout.to_json()).encode() + props)

    def stage(self, prompt: str = "sunny", seed: int = 0) -> Stage:
        """The city ready to draw, in the prompt's time of day and weather."""
        return Stage(self.scene, prompt, seed)

    def _arrays(self) -> bytes:
        arrays = scenery.picture_arrays(numbered_pictures(self.assets)[0]) | scenery.prop_arrays(self.props)
        buffer, arrays["triangles"] = io.BytesIO(), meshes.join(*(asset.mesh for asset in self.assets))
        np.savez_compressed(buffer, **arrays)  # type: ignore[arg-type]
        return buffer.getvalue()

    def save(self, folder: PathLike, extras: dict[str, bytes] | None = None) -> None:
        """Write its files and `extras`. None replaces an earlier one until all are written."""
        from dreamland.cities.gltf import to_glb

        arrays, pictures = self._arrays(), [id(picture) for picture in numbered_pictures(self.assets)[0]]
        assets = [
            {"id": asset.id, "kind": asset.kind, "centre": asset.centre.round(3).tolist(), "triangles": len(asset.mesh)}
            | {"picture": None if asset.picture is None else pictures.index(id(asset.picture))}
            for asset in self.assets
        ]
        stored = {"format": FORMAT, "version": VERSION, "record": self.record, "layout": self.layout.to_json()}
        stored |= {"assets": assets, "design": self.design, "crossings": self.crossings.wkt}
        stored["markings"] = [[line.points.tolist(), line.yellow, line.dashed] for line in self.markings]
        stored["arrays"] = xxhash.xxh3_128_hexdigest(arrays)
        files = {
            "city.json": json.dumps(stored).encode(),
            "city.npz": arrays,
            "city.glb": to_glb(self),
            **(extras or {}),
        }
        if self.design:
            files["design.json"] = (json.dumps(self.design, indent=1, ensure_ascii=False) + "\n").encode()
        with ExitStack() as stack:
            for name, content in files.items():
                stack.enter_context(atomic(Path(folder) / name)).write_bytes(content)


def load_city(folder: PathLike) -> City:
    """Read the output of `dreamland city build` or `city import`."""
    folder = Path(folder).parent if Path(folder).name == "city.json" else Path(folder)
    if not (folder / "city.json").is_file():
        raise FileNotFoundError(f"{folder} has no city.json. Make one with `dreamland city build` or `city import`.")
    for name in ("city.json", "city.npz"):
        checks.integer(f"The size of {folder / name}", (folder / name).stat().st_size, 0, MAX_BYTES)
    stored = read_json(folder / "city.json")
    try:
        if stored["format"] != FORMAT or stored["version"] != VERSION:
            raise ValueError(f"it is {stored['format']} {stored['version']}, and this release reads {FORMAT} {VERSION}")
        arrays = (folder / "city.npz").read_bytes()
        if xxhash.xxh3_128_hexdigest(arrays) != stored["arrays"]:
            raise ValueError("city.npz is cut off, or belongs to another city.json")
        return _city(stored, np.lib.npyio.NpzFile(io.BytesIO(arrays), allow_pickle=False))
    except (
        LookupError,
        TypeError,
        ValueError,
        OSError,
        zipfile.BadZipFile,
        zlib.error,
        shapely.errors.ShapelyError,
    ) as error:
        raise ValueError(f"Cannot read the city in {folder}: {error}") from error


def _city(stored: dict[str, Any], archive: np.lib.npyio.NpzFile) -> City:
    assert archive.zip
    checks.integer("Its unpacked size", sum(member.file_size for member in archive.zip.infolist()), 0, MAX_BYTES)
    triangles = scenery.read_table(archive, "triangles", meshes.COLUMNS, np.float32)
    counts, layout = np.array([entry["triangles"] for entry in stored["assets"]]), Layout.from_json(stored["layout"])
    markings = tuple(Marking(np.array(p, float).reshape(-1, 2), bool(y), bool(d)) for p, y, d in stored["markings"])
    crossings = geometry.merge([shapely.from_wkt(stored["crossings"])])
    places = [np.reshape(layout.bounds, (2, 2)), shapely.get_coordinates(crossings), *(m.points for m in markings)]
    if len(triangles) != counts.sum() or counts.min() < 1:
        raise ValueError("its assets do not match its triangles")
    if not all((np.abs(table) < MAX_SIDE).all() for table in places):
        raise ValueError("some of its numbers are too large, or not finite")
    pictures: dict[Any, Any] = {None: None, **dict(enumerate(scenery.read_pictures(archive)))}
    assets = tuple(
        Asset(str(entry["id"]), str(entry["kind"]), mesh, pictures[entry["picture"]])
        for entry, mesh in zip(stored["assets"], np.split(triangles, np.cumsum(counts)[:-1]), strict=True)
    )
    for asset in assets:
        scenery.check_mesh(asset.mesh, asset.picture is not None)
    return City(layout, assets, scenery.read_props(archive), markings, crossings, stored["design"], stored["record"])
