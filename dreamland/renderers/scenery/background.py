"""The embedded background editor: buildings, trees and poles placed in 3D, never on or over a drivable surface."""

import functools

import numpy as np
import shapely
from scipy.spatial import KDTree

from dreamland.renderers.scenery.land import KeepOff, Land
from dreamland.renderers.scenery.library import instances, model_library
from dreamland.renderers.scenery.places import BRICK, FOLIAGE, Colours, Place
from dreamland.renderers.scenery.roadside import Spots
from dreamland.world import geometry
from dreamland.world.scene import Scene

Range = tuple[float, float]

_ROWS_BEHIND = (0, 4, 10, 24, 48)  # m behind the frontage; the next rows fill the gaps that the first had to leave
_NARROWEST_BUILDING = 9.0  # m
_BRICK_BUILDINGS = ("terrace", "brick shop", "tenement")
_MAX_SCATTERED = 2500
_INFILL = 100.0  # tries per hectare, times the gap between neighbours
_HECTARE = 1e4  # m²


@functools.cache
def _models_in(groups: tuple[str, ...]) -> np.ndarray:
    return np.concatenate([model_library().groups[name] for name in groups])


class _Planner:
    """Proposes at random what a kind of place has."""

    def __init__(self, scene: Scene, place: Place, rng: np.random.Generator) -> None:
        self.land = Land(scene)
        self._place = place
        self._rng = rng
        self._bare_share = rng.choice([0.03, 0.7], p=[0.75, 0.25])  # of broadleaf trees, by the season

    def _pick(self, groups: tuple[str, ...], count: int) -> np.ndarray:
        models = _models_in(groups)
        return models[self._rng.integers(len(models), size=count)]

    def _colours(self, palette: Colours, count: int) -> np.ndarray:
        chosen = np.array(palette)[self._rng.integers(len(palette), size=count)]
        return chosen * self._rng.uniform(0.88, 1.06, (count, 1))

    def _some(self, count: int, share: float = 1.0) -> np.ndarray:
        """A mask that holds about this share."""
        return self._rng.random(count) < share

    def roadside(self, spacing: float, setback: Range, jitter: float = 0.0) -> Spots:
        """Spots that face the road, `spacing` metres apart, give or take `jitter`, and `setback` from its edge."""
        distances = []
        for length in self.land.edges.lengths:
            along = np.arange(self._rng.uniform(0, spacing), length, spacing)
            distances.append(along + self._rng.uniform(-jitter, jitter, len(along)))
        spots = self.land.edges.spots(distances)
        return spots.set_back(self._rng.uniform(*setback, len(spots.headings)))

    def scattered(self, per_hectare: float) -> np.ndarray:
        """Positions (N, 2) all over the region's box."""
        low, high = np.reshape(self.land.region.bounds, (2, 2))
        count = min(int(np.prod(high - low) / _HECTARE * per_hectare), _MAX_SCATTERED)
        return self._rng.uniform(low, high, (count, 2))

    def _around_the_map(self, distance: float, spacing: float) -> np.ndarray:
        """Positions (N, 2) on a ring that is `distance` metres outside all traffic."""
        hull = shapely.GeometryCollection([*self.land.traffic, self.land.region.centroid]).convex_hull
        ring = shapely.get_coordinates(hull.buffer(distance, quad_segs=3).exterior)
        return geometry.points_along(ring, np.arange(0, geometry.arc_lengths(ring)[-1], spacing))

    def add_row_of_buildings(self, behind: float) -> None:
        """Along every edge of the road, `behind` metres further back than the frontage."""
        bounds = model_library().bounds
        widths = bounds[:, 1, 1] - bounds[:, 0, 1]
        rows = [np.empty(0, int)]
        distances = []
        for length in self.land.edges.lengths:
            row = self._pick(self._place.buildings, int(length / _NARROWEST_BUILDING))
            plots = widths[row] + 0.05 + self._rng.uniform(*self._place.gap, len(row))
            along = plots.cumsum() - plots / 2
            rows.append(row[along < length])
            distances.append(along[along < length])
        models = np.concatenate(rows)
        half_depths = -bounds[models, 0, 0]
        setbacks = self._rng.uniform(*self._place.setback, len(models)) + behind + half_depths
        self._add_buildings(models, self.land.edges.spots(distances).set_back(setbacks))

    def add_infill(self) -> None:
        """Buildings on the land that the rows left open, each facing its nearest road."""
        positions = self.scattered(min(_INFILL / sum(self._place.gap), 25))
        kerb = self.roadside(10.0, setback=(0, 0))
        if len(kerb.positions):
            distances, nearest = KDTree(kerb.positions).query(positions)
            spots = Spots(positions, kerb.headings[nearest]).where(distances > self._place.setback[0] + 8)
            self._add_buildings(self._pick(self._place.buildings, len(spots.positions)), spots)

    def _add_buildings(self, models: np.ndarray, spots: Spots) -> None:
        count = len(models)
        is_brick = (models[:, None] == _models_in(_BRICK_BUILDINGS)).any(axis=1, keepdims=True)
        colours = np.where(is_brick, self._colours(BRICK, count), self._colours(self._place.walls, count))
        self.land.propose(
            models, spots, KeepOff.PAVING, is_wanted=self._some(count), colours=colours, are_buildings=True
        )

    def _add_furniture(self, group: str, spots: Spots, keep_off: KeepOff, share: float = 1.0) -> None:
        count = len(spots.positions)
        self.land.propose(self._pick((group,), count), spots, keep_off, is_wanted=self._some(count, share))

    def add_street_furniture(self) -> None:
        for number, group in enumerate(self._place.poles):
            self._add_furniture(group, self.roadside(29 + 8 * number, setback=(1.5, 1.5)), KeepOff.TRAFFIC)
        for group, spacing, keep_off in (("notice", 15, KeepOff.TRAFFIC), ("clutter", 11, KeepOff.VIEWS)):
            spots = self.roadside(spacing, setback=(1.0, 2.6), jitter=spacing / 2)
            self._add_furniture(group, spots, keep_off, self._place.clutter)

    def add_gardens(self) -> None:
        """Hedges and walls, in runs of three lengths."""
        spots = self.roadside(6.0, setback=(3.6, 3.6))
        total = len(spots.positions)
        chances = np.repeat(self._rng.random(total // 3 + 1), 3)[:total]
        has_hedge = chances < 0.6 * self._place.gardens
        has_wall = (chances < self._place.gardens) & ~has_hedge
        for group, palette, chosen in (("hedge", FOLIAGE, has_hedge), ("wall", BRICK, has_wall)):
            count = int(np.count_nonzero(chosen))
            models = self._pick((group,), count)
            colours = self._colours(palette[:2], count)
            self.land.propose(models, spots.where(chosen), KeepOff.PAVING, is_wanted=self._some(count), colours=colours)

    def add_plants(self, group: str, positions: np.ndarray, size: Range, share: float = 1.0) -> None:
        """Trees or bushes at a `share` of the positions (N, 2), scaled within `size`."""
        count = len(positions)
        models = self._pick((group,), count)
        if group == "tree":
            models = np.where(self._some(count, self._bare_share), self._pick(("bare tree",), count), models)
            models = np.where(self._some(count, self._place.conifers), self._pick(("conifer",), count), models)
        scales = self._rng.uniform(*size, (count, 1)) * self._rng.uniform((1, 1, 0.95), (1, 1, 1.25), (count, 3))
        spots = Spots(positions, self._rng.uniform(0, 2 * np.pi, count))
        colours = self._colours(FOLIAGE, count)
        is_wanted = self._some(count, share)
        self.land.propose(models, spots, KeepOff.VIEWS, is_wanted=is_wanted, colours=colours, scales=scales)

    def skyline(self) -> np.ndarray:
        """The instances of large buildings all round the map."""
        positions = self._around_the_map(170, spacing=36)
        count = len(positions)
        models = self._pick(self._place.buildings, count)
        headings = self._rng.uniform(0, 6, count)
        return instances(models, positions, headings, (1.8, 1.8, 1.3), self._colours(self._place.walls, count))

    def hills(self) -> np.ndarray:
        """The instances of hills all round the map."""
        positions = self._around_the_map(330, spacing=190)
        count = len(positions)
        scales = self._rng.uniform((1.6, 1.6, 0.7), (2.2, 2.2, 2.0), (count, 3))
        colours = self._colours(FOLIAGE[:2] if self._place.trees else (self._place.ground.colour,), count)
        models = self._pick(("hill",), count)
        return instances(models, positions, self._rng.uniform(0, 6, count), scales, colours)


def edit_background(scene: Scene, place: Place, rng: np.random.Generator) -> np.ndarray:
    """What lines a scene's roads, as a table of `tables.INSTANCE`."""
    planner = _Planner(scene, place, rng)
    for behind in _ROWS_BEHIND:
        planner.add_row_of_buildings(behind)
    planner.add_infill()
    planner.add_street_furniture()
    planner.add_gardens()
    street_trees = planner.roadside(11, setback=(4.0, 6.5), jitter=3)
    planner.add_plants("tree", street_trees.positions, size=(0.7, 1.25), share=place.street_trees)
    garden_trees = planner.roadside(9, setback=(7, 22), jitter=4)
    planner.add_plants("tree", garden_trees.positions, size=(1.0, 1.8), share=place.trees / 60)
    planner.add_plants("tree", planner.scattered(place.trees), size=(0.9, 1.6))
    bushes = planner.roadside(7, setback=(4.5, 12), jitter=3)
    planner.add_plants("bush", bushes.positions, size=(0.6, 1.4), share=0.4 if place.hills else 0.08)
    horizon = planner.hills() if place.hills else planner.skyline()
    return np.concatenate([*planner.land.tables, horizon], dtype=horizon.dtype)
