"""Making a city's `District`."""

import threading
import weakref

import numpy as np
import shapely
from PIL import Image, ImageDraw
from scipy import ndimage

from dreamland.cities import City
from dreamland.simulators.traffic.district import (
    FOOTHOLD,
    LONGEST_WALL,
    PARKING,
    SCREEN_CELL,
    STATION,
    WALL,
    District,
)
from dreamland.simulators.traffic.grid import Grid, make_grid
from dreamland.world import geometry, meshes
from dreamland.world.lanes import Lanes

_POLE_RADIUS = 0.1  # m, of a signal's mast or a sign's post
_SCREEN_HEIGHT = 4.0  # m; a lower building may not hide a bus from a raised camera
_DISTRICTS: weakref.WeakKeyDictionary[City, District] = weakref.WeakKeyDictionary()
_LOCK = threading.Lock()


def _places(table: np.ndarray) -> np.ndarray:
    return np.column_stack([table["x"], table["y"]])


def _stations(network: Lanes) -> np.ndarray:
    lanes = network.lanes
    owners = np.repeat(np.arange(len(lanes)), lanes["pieces"] + 1)
    within = np.arange(len(owners)) - lanes["first_point"][owners]
    stations = np.zeros(len(owners), STATION)
    for name in ("x", "y", "cos", "sin"):
        stations[name] = network.points[name]
    stations["lane"] = owners
    stations["along"] = within * (lanes["length"] / lanes["pieces"])[owners]
    return stations[within % 2 == 0]


def _walls(city: City) -> np.ndarray:
    """(N, 2, 2). The city's edge stops a robot, but nothing stands there."""
    walls = city.free_space.built.walls
    on_edge = np.isclose(walls[:, :, None], np.reshape(city.layout.bounds, (2, 2)), atol=0.01, rtol=0).all(axis=1)
    feet = np.concatenate([city.scene.masts[:, :2], city.scene.stop_signs[:, :2]])
    clockwise = _POLE_RADIUS * np.array([[1, 1], [1, -1], [-1, -1], [-1, 1]])
    poles = feet[:, None, None] + np.stack([clockwise, np.roll(clockwise, -1, axis=0)], axis=1)
    walls = np.concatenate([walls[~on_edge.any(axis=(1, 2))], poles.reshape(-1, 2, 2)])

    steps = walls[:, 1] - walls[:, 0]
    counts = np.maximum(np.ceil(np.hypot(*steps.T) / LONGEST_WALL).astype(int), 1)
    owners = np.repeat(np.arange(len(walls)), counts)
    within = np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
    shares = (within[:, None] + (0, 1)) / counts[owners, None]
    return walls[owners, :1] + shares[:, :, None] * steps[owners, None]


def _parking(network: Lanes) -> np.ndarray:
    parking = np.zeros(len(network.bays), PARKING)
    for name in ("x", "y", "heading"):
        parking[name] = network.bays[name]
    parking["cos"], parking["sin"] = geometry.directions(parking["heading"]).T
    parking["number"] = np.arange(len(parking))
    return parking


def _footholds(network: Lanes) -> np.ndarray:
    footholds = np.zeros(len(network.walk_points), FOOTHOLD)
    footholds["point"] = np.arange(len(footholds))
    footholds["walkway"] = np.repeat(np.arange(len(network.walkways)), network.walkways["pieces"] + 1)
    return footholds


def _road(city: City, cell: float = 12.0) -> Grid:
    """Of the triangles that are drawn as road."""
    drawn = [meshes.corners_of(asset.mesh)[..., :2] for asset in city.assets if asset.kind in ("roads", "crossings")]
    triangles = np.concatenate([np.empty((0, 3, 2), np.float32), *drawn])
    west, south, east, north = city.layout.bounds
    xs, ys = (axis.ravel() for axis in np.meshgrid(np.arange(west, east, cell), np.arange(south, north, cell)))
    cells = shapely.STRtree(shapely.box(xs, ys, xs + cell, ys + cell))
    touching, touched = cells.query(shapely.polygons(triangles), "intersects")
    middles = np.column_stack([xs, ys])[touched] + cell / 2
    return make_grid(triangles[touching], middles, city.layout.bounds, cell)


def _screens(city: City) -> np.ndarray:
    west, south, east, north = city.layout.bounds
    picture = Image.new("1", (int((east - west) / SCREEN_CELL) + 1, int((north - south) / SCREEN_CELL) + 1))
    pen = ImageDraw.Draw(picture)
    for building in city.layout.buildings:
        for solid in building.parts or (building,):
            if solid.min_height == 0 and solid.height >= _SCREEN_HEIGHT and solid.tags.get("building") != "roof":
                for part in geometry.polygons(solid.footprint):
                    for number, ring in enumerate([part.exterior, *part.interiors]):
                        pixels = (shapely.get_coordinates(ring) - (west, south)) / SCREEN_CELL
                        pen.polygon(pixels.ravel().tolist(), fill=number == 0)
    return ndimage.binary_erosion(np.asarray(picture), np.ones((3, 3), bool))


def _survey(city: City) -> District:
    network = city.lanes
    bounds = city.layout.bounds
    stations = _stations(network)
    walls = _walls(city)
    parking = _parking(network)
    return District(
        network=network,
        stations=make_grid(stations, _places(stations), bounds, cell=6.0),
        walls=make_grid(walls.astype(np.float32).reshape(-1, 4).view(WALL)[:, 0], walls.mean(axis=1), bounds, cell=8.0),
        parking=make_grid(parking, _places(parking), bounds, cell=12.0),
        heads=make_grid(network.heads, _places(network.heads), bounds, cell=50.0),
        footholds=make_grid(_footholds(network), _places(network.walk_points), bounds, cell=12.0),
        road=_road(city),
        screens=_screens(city),
    )


def district_of(city: City) -> District:
    """All envs of a process share it. The city must have lanes."""
    with _LOCK:
        if city not in _DISTRICTS:
            _DISTRICTS[city] = _survey(city)
        return _DISTRICTS[city]
