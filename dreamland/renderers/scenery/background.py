"""The embedded background editor: buildings, trees and poles placed in 3D, never on or over a drivable surface."""

from collections.abc import Sequence

import numpy as np
import shapely
from scipy.spatial import KDTree
from shapely import Geometry

from dreamland.renderers.scenery.library import instances, model_library
from dreamland.renderers.scenery.places import BRICK, FOLIAGE, Place
from dreamland.world import geometry
from dreamland.world.scene import Scene

SIGHT = 45.0  # m along the route that nothing wide may hide
REACH = 130.0  # m from the route within which anything is placed
_CORNER_RADIUS = 16.0  # m; inner corners of junctions are kept open to this
_BRICK_BUILDINGS = ("terrace", "brick shop", "tenement")
_MAX_SCATTERED = 2500
_INFILL = 100.0  # tries per hectare, times the gap between neighbours


def sight_lines(route: np.ndarray) -> Geometry:
    """The ground between each point of the route and the stretch ahead of it."""
    starts = np.arange(0, max(geometry.arc_lengths(route)[-1], 1), 6.0)
    stretches = geometry.points_along(route, starts[:, None] + np.linspace(0, SIGHT + 6, 6))
    return geometry.merge(shapely.convex_hull(shapely.multipoints(stretches)))


class _Builder:
    """Proposes things, and keeps those whose footprints are clear."""

    def __init__(self, scene: Scene, place: Place, rng: np.random.Generator) -> None:
        self.place, self.rng, self.library = place, rng, model_library()
        self.bare = rng.choice([0.03, 0.7], p=[0.75, 0.25])  # the share of broadleaf trees, by the season
        self.road = scene.road.simplify(0.1)
        self.region = shapely.LineString(scene.route).simplify(5).buffer(REACH, quad_segs=3)
        coarse = self.road.simplify(0.4)
        self.edges = [ring for ring in geometry.outlines(coarse) if geometry.arc_lengths(ring)[-1] > 40]
        self.traffic = [scene.road, scene.occupied]
        self.views = [*self.traffic, geometry.close_gaps(coarse, _CORNER_RADIUS), sight_lines(scene.route)]
        self.paved = [*self.views, scene.sidewalks, scene.fences]
        shapely.prepare([self.region, *self.paved])
        self.built = np.empty(0, object)  # footprints of the buildings
        self.tables: list[np.ndarray] = []

    def roadside(
        self, spacing: float, offset: tuple[float, float], jitter: float = 0.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Points at intervals beside the road, and the headings from them to it."""
        stations = []
        for ring in self.edges:
            along = np.arange(self.rng.uniform(0, spacing), geometry.arc_lengths(ring)[-1], spacing)
            stations.append(self._stations(ring, along + self.rng.uniform(-jitter, jitter, len(along))))
        table = np.concatenate([np.empty((0, 3)), *stations])
        return table[:, :2] - geometry.directions(table[:, 2]) * self.rng.uniform(*offset, (len(table), 1)), table[:, 2]

    @staticmethod
    def _stations(ring: np.ndarray, along: np.ndarray) -> np.ndarray:
        behind, here, ahead = geometry.points_along(ring, along + np.array([[-2.0], [0.0], [2.0]]))
        return np.column_stack([here, geometry.headings(ahead - behind) + np.pi / 2])

    def pick(self, groups: Sequence[str], count: int) -> np.ndarray:
        options = np.concatenate([self.library.groups[name] for name in groups])
        return self.rng.choice(options, count)

    def paint(self, palette: Sequence[Sequence[float]], count: int) -> np.ndarray:
        return self.rng.choice(np.array(palette), count) * self.rng.uniform(0.88, 1.06, (count, 1))

    def add(
        self,
        model: np.ndarray,
        position: np.ndarray,
        heading: np.ndarray,
        avoid: list[Geometry],
        colour: np.ndarray | float = 1.0,
        scale: np.ndarray | float = 1.0,
        share: float = 1.0,
        solid: bool = False,
    ) -> None:
        """Place a `share` of the proposals that touch nothing in `avoid`; `solid` ones keep later ones off too."""
        low, high = (self.library.bounds[model, side] * scale for side in (0, 1))
        middle = (low + high) / 2
        centres = position + middle[:, :1] * geometry.directions(heading)
        centres += middle[:, 1:2] * geometry.directions(heading + np.pi / 2)
        kept = np.flatnonzero((self.rng.random(len(model)) < share) & shapely.contains_xy(self.region, *position.T))
        footprints = geometry.rectangles(centres[kept], heading[kept], (high - low)[kept, :2] + 0.02)
        for area in avoid:
            clear = ~shapely.intersects(area, footprints)
            kept, footprints = kept[clear], footprints[clear]
        clear = np.ones(len(kept), bool)
        clear[
            shapely.STRtree(self.built).query(footprints if solid else shapely.points(position[kept]), "intersects")[0]
        ] = False
        if solid:
            for later, earlier in shapely.STRtree(footprints).query(footprints, "intersects").T.tolist():
                if earlier < later and clear[earlier]:
                    clear[later] = False
            self.built = np.concatenate([self.built, footprints[clear]])
        self.tables.append(instances(model, position, heading, scale, colour)[kept[clear]])

    def buildings(self, behind: float) -> None:
        """A row along every edge of the road, `behind` metres further back than the frontage."""
        models, stations = [np.empty(0, int)], [np.empty((0, 3))]
        for ring in self.edges:
            length = geometry.arc_lengths(ring)[-1]
            model = self.pick(self.place.buildings, int(length / 9))
            pitch = (
                np.ptp(self.library.bounds[model, :, 1], axis=1) + 0.05 + self.rng.uniform(*self.place.gap, len(model))
            )
            along = np.cumsum(pitch) - pitch / 2
            models.append(model[along < length])
            stations.append(self._stations(ring, along[along < length]))
        model, table = np.concatenate(models), np.concatenate(stations)
        back = self.rng.uniform(*self.place.setback, len(model)) + behind - self.library.bounds[model, 0, 0]
        self._build(model, table[:, :2] - geometry.directions(table[:, 2]) * back[:, None], table[:, 2])

    def infill(self) -> None:
        """Buildings on the land that the rows left open, each facing its nearest road."""
        position = self.scattered(min(_INFILL / sum(self.place.gap), 25))
        stations, heading = self.roadside(10.0, (0, 0))
        if len(stations):
            distance, nearest = KDTree(stations).query(position)
            open_land = distance > self.place.setback[0] + 8
            self._build(
                self.pick(self.place.buildings, int(open_land.sum())), position[open_land], heading[nearest[open_land]]
            )

    def _build(self, model: np.ndarray, position: np.ndarray, heading: np.ndarray) -> None:
        brick = np.isin(model, np.concatenate([self.library.groups[name] for name in _BRICK_BUILDINGS]))
        colour = np.where(brick[:, None], self.paint(BRICK, len(model)), self.paint(self.place.walls, len(model)))
        self.add(model, position, heading, self.paved, colour, solid=True)

    def plants(
        self, groups: Sequence[str], position: np.ndarray, size: tuple[float, float], share: float = 1.0
    ) -> None:
        count = len(position)
        model = self.pick(groups, count)
        if "tree" in groups:
            model = np.where(self.rng.random(count) < self.bare, self.pick(["bare tree"], count), model)
            model = np.where(self.rng.random(count) < self.place.conifers, self.pick(["conifer"], count), model)
        scale = self.rng.uniform(*size, (count, 1)) * self.rng.uniform((1, 1, 0.95), (1, 1, 1.25), (count, 3))
        heading = self.rng.uniform(0, 2 * np.pi, count)
        self.add(model, position, heading, self.views, self.paint(FOLIAGE, count), scale, share)

    def scattered(self, per_hectare: float) -> np.ndarray:
        low, high = np.reshape(self.region.bounds, (2, 2))
        return self.rng.uniform(low, high, (min(int(np.prod(high - low) / 1e4 * per_hectare), _MAX_SCATTERED), 2))

    def furniture(self) -> None:
        for number, name in enumerate(self.place.poles):
            position, heading = self.roadside(29 + 8 * number, (1.5, 1.5))
            self.add(self.pick([name], len(position)), position, heading, self.traffic)
        for name, spacing, avoid in (("notice", 15, self.traffic), ("clutter", 11, self.views)):
            position, heading = self.roadside(spacing, (1.0, 2.6), jitter=spacing / 2)
            self.add(self.pick([name], len(position)), position, heading, avoid, share=self.place.clutter)
        position, heading = self.roadside(6.0, (3.6, 3.6))
        garden = np.repeat(self.rng.random(len(position) // 3 + 1), 3)[: len(position)] / max(self.place.gardens, 1e-9)
        for name, palette, chosen in (
            ("hedge", FOLIAGE, garden < 0.6),
            ("wall", BRICK, (garden >= 0.6) & (garden < 1)),
        ):
            count = int(chosen.sum())
            self.add(
                self.pick([name], count), position[chosen], heading[chosen], self.paved, self.paint(palette[:2], count)
            )

    def _around(self, distance: float, spacing: float) -> np.ndarray:
        """Points on a ring around the whole map."""
        whole = shapely.GeometryCollection([*self.traffic, self.region.centroid]).convex_hull
        ring = shapely.get_coordinates(whole.buffer(distance, quad_segs=3).exterior)
        return geometry.points_along(ring, np.arange(0, geometry.arc_lengths(ring)[-1], spacing))

    def skyline(self) -> None:
        position = self._around(170, 36)
        count = len(position)
        model, heading = self.pick(self.place.buildings, count), self.rng.uniform(0, 6, count)
        self.tables.append(
            instances(model, position, heading, np.array([1.8, 1.8, 1.3]), self.paint(self.place.walls, count))
        )

    def hills(self) -> None:
        position = self._around(330, 190)
        count = len(position)
        scale = self.rng.uniform((1.6, 1.6, 0.7), (2.2, 2.2, 2.0), (count, 3))
        colour = self.paint(FOLIAGE[:2] if self.place.trees else [self.place.ground.colour], count)
        self.tables.append(
            instances(self.pick(["hill"], count), position, self.rng.uniform(0, 6, count), scale, colour)
        )


def edit_background(scene: Scene, place: Place, rng: np.random.Generator) -> np.ndarray:
    """The instance table of what lines the scene's roads."""
    builder = _Builder(scene, place, rng)
    for behind in (0, 4, 10, 24, 48):  # the next rows fill the gaps that the first had to leave
        builder.buildings(behind)
    builder.infill()
    builder.furniture()
    builder.plants(["tree"], builder.roadside(11, (4.0, 6.5), jitter=3)[0], (0.7, 1.25), place.street_trees)
    builder.plants(["tree"], builder.roadside(9, (7, 22), jitter=4)[0], (1.0, 1.8), place.trees / 60)
    builder.plants(["tree"], builder.scattered(place.trees), (0.9, 1.6))
    builder.plants(["bush"], builder.roadside(7, (4.5, 12), jitter=3)[0], (0.6, 1.4), 0.4 if place.hills else 0.08)
    if place.hills:
        builder.hills()
    else:
        builder.skyline()
    return np.concatenate(builder.tables)
