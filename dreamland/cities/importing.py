"""A user's own glTF or OBJ city, UrbanWorld's included."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from PIL import Image

from dreamland.cities.city import Asset, City
from dreamland.cities.gltf import TO_GLTF
from dreamland.cities.layout import Area, Building, Layout, check_extent
from dreamland.core import checks
from dreamland.core.outputs import PathLike
from dreamland.renderers.scenery.stage import MAX_TRIANGLES
from dreamland.world import geometry, meshes
from dreamland.world.scenery import MAX_PICTURE_SIDE, MAX_PICTURES
from dreamland.world.semantics import SemanticClass as Kind

MAX_BYTES = 2**30
_KINDS = {  # its class, and the words of names that mean it
    "building": (Kind.BUILDING, "buildings? houses? roofs? walls?"),
    "markings": (Kind.LANE_MARKING, "markings?"),
    "poles": (Kind.POLE, "lamps? poles? bench clutter"),
    "sidewalks": (Kind.SIDEWALK, "sidewalks? pavements? paths? footways?"),
    "roads": (Kind.ROAD, "roads? streets? highways? crossings?"),
    "water": (Kind.WATER, "water rivers? lakes? sea"),
    "forest": (Kind.VEGETATION, "forests? trees? vegetation"),
    "grass": (Kind.TERRAIN, "grass parks?"),
    "ground": (Kind.TERRAIN, "ground terrain areas? sand rails"),
}


def _kind(names: str, corners: np.ndarray) -> str:
    """By its name, or else a building if it stands up and the ground if it is flat."""
    words = re.findall(r"[a-z]+", names.lower())
    named = (kind for kind, (_, keys) in _KINDS.items() if any(re.fullmatch(keys.replace(" ", "|"), w) for w in words))
    return next(named, "building" if np.ptp(corners[..., 2]) > 1.5 or corners[..., 2].min() > 2 else "ground")


def _look(part: Any, pictures: dict[int, np.ndarray]) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
    """Each triangle's sRGB colour, its texture coordinates, and the picture."""
    visual = part.visual
    if visual.kind != "texture":
        return visual.face_colors[:, :3] / 255, None, None
    material, colour = visual.material, np.ones((len(part.faces), 3))
    image = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
    if getattr(material, "baseColorFactor", None) is not None:
        colour *= (material.baseColorFactor[:3] / 255) ** (1 / 2.2)
    elif image is None and hasattr(material, "diffuse"):
        colour *= material.diffuse[:3] / 255
    if (tints := visual.vertex_attributes.get("color")) is not None:
        colour *= (
            tints[part.faces, :3].mean(axis=1) / (np.iinfo(tints.dtype).max if tints.dtype.kind == "u" else 1)
        ) ** (1 / 2.2)
    if image is None or visual.uv is None:
        return colour, None, None
    if id(image) not in pictures:
        checks.integer("The number of textures", len(pictures) + 1, 1, MAX_PICTURES)
        checks.integer("A texture's side", max(image.size), 1, MAX_PICTURE_SIDE)
        pictures[id(image)] = np.asarray(
            image.convert("RGBA" if getattr(material, "alphaMode", "") == "MASK" else "RGB")
        )
    return colour, visual.uv[part.faces], pictures[id(image)]


def _load(path: Path) -> Any:
    kind = checks.choice("kind of 3D file", path.suffix.lower().lstrip("."), ("glb", "gltf", "obj"))
    checks.integer(f"The size of {path}", path.stat().st_size, 0, MAX_BYTES)
    trimesh = checks.require("trimesh", "city")
    try:
        options = {"split_objects": True, "group_material": False} if kind == "obj" else {}
        return trimesh.load_scene(path, kind, process=False, **options)
    except Exception as error:  # trimesh raises whatever its parsing meets
        raise ValueError(f"{path} is cut off or damaged, or lacks a file that it names: {error!r}") from error


def _assets(scene: Any, turn: np.ndarray) -> list[Asset]:
    nodes = [(node, *scene.graph[node]) for node in scene.graph.nodes_geometry]
    nodes = [(node, matrix, name) for node, matrix, name in nodes if len(getattr(scene.geometry[name], "faces", ()))]
    checks.integer("The number of triangles", sum(len(scene.geometry[n].faces) for *_, n in nodes), 1, MAX_TRIANGLES)
    pictures: dict[int, np.ndarray] = {}
    groups, parents = defaultdict(list), scene.graph.transforms.parents
    for node, matrix, name in nodes:
        part = scene.geometry[name]
        corners = (part.vertices @ matrix[:3, :3].T + matrix[:3, 3])[part.faces] @ turn
        if not np.isfinite(corners).all():
            raise ValueError(f"{node} has coordinates that are not finite.")
        owner = parents[node] if part.metadata.get("from_gltf_primitive") else node
        kind = _kind(f"{owner} {name} {parents.get(owner, '')}", corners)
        colour, uvs, picture = _look(part, pictures)
        order = slice(None, None, -1 if np.linalg.det(matrix[:3, :3]) < 0 else 1)
        cutout = picture is not None and picture.shape[2] == 4
        two_sided = cutout or bool(getattr(getattr(part.visual, "material", None), "doubleSided", False))
        surface = meshes.Surface(
            _KINDS[kind][0], texture=meshes.Texture.PLAIN if picture is None else meshes.Texture.OWN, cutout=cutout
        )
        for way in [order, slice(None, None, -order.step)][: 1 + (two_sided and not cutout)]:
            mesh = meshes.triangles(corners[:, way], surface, None if uvs is None else uvs[:, way], colours=colour)
            groups[str(owner), kind, id(picture)].append((mesh, picture))
    found = [
        Asset(name, kind, meshes.join(*(mesh for mesh, _ in own)), own[0][1]) for (name, kind, _), own in groups.items()
    ]
    return [asset for asset in found if len(asset.mesh)]


def _plan(corners: np.ndarray) -> shapely.Geometry:
    triangles = shapely.polygons(corners[..., :2].round(3))
    return shapely.union_all(triangles[shapely.area(triangles) > 1e-4], grid_size=0.001)


def _layout(assets: list[Asset], bounds: np.ndarray) -> Layout:
    owners, buildings, areas = defaultdict(list), [], []
    for asset in assets:
        owners[asset.id, asset.kind].append(meshes.corners_of(asset.mesh).astype(float))
    for (name, kind), parts in owners.items():
        corners = np.concatenate(parts)
        if kind in ("roads", "sidewalks", "water", "grass"):
            areas.append(Area(_plan(corners), kind, name))
        elif kind == "building":
            plans = geometry.polygons(_plan(corners))
            points, holder = shapely.STRtree(plans).query(
                shapely.points(corners[..., :2].mean(axis=1)), "dwithin", 0.05
            )
            for number, plan in enumerate(plans):
                if len(heights := corners[points[holder == number], :, 2]):
                    label = f"{name}#{number + 1}" if number else name
                    buildings.append(
                        Building(plan.simplify(0.02), float(heights.max()), label, max(float(heights.min()), 0))
                    )
    return Layout(tuple(bounds[:, :2].ravel().tolist()), tuple(buildings), areas=tuple(areas))


def import_city(path: PathLike, scale: float = 1.0, up: str = "y") -> City:
    """`scale` is metres for each of the file's units. The city is centred, and its ground put at z = 0."""
    turn = (TO_GLTF.T if checks.choice("up axis", up, ("y", "z")) == "y" else np.eye(3)) * checks.number(
        "scale", scale, 1e-6
    )
    scene = _load(Path(path))
    try:
        middle = (scene.bounds.mean(axis=0) if scene.bounds is not None else np.zeros(3)) * (1, up != "y", up == "y")
        assets = _assets(scene.apply_translation(-middle), turn)  # before float32, for files in map coordinates
    except (OSError, LookupError, ValueError, Image.DecompressionBombError) as error:
        raise ValueError(f"Cannot import {path}: {error}") from error
    corners = meshes.corners_of(meshes.join(*(asset.mesh for asset in assets)))
    bounds = np.array([corners.min((0, 1)), corners.max((0, 1))], float)
    check_extent(*np.ptp(bounds, axis=0)[:2])
    floor = min([a.bounds[0, 2] for a in assets if a.kind == "roads"] or [bounds[0, 2]])
    for asset in assets:
        asset.mesh[:, [2, 5, 8]] -= floor
    return City(_layout(assets, bounds), tuple(assets), record={"imported": Path(path).name})
