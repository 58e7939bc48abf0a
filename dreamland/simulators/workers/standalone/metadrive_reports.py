"""MetaDrive's maps and objects as plain data."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

_BOXES = {  # by MetaDrive's class: the name of a SemanticClass, and the length, width and height that are drawn
    "Pedestrian": ("PEDESTRIAN", 0.7, 0.7, 1.75),
    "Cyclist": ("BICYCLE", 1.75, 0.6, 1.75),
    "TrafficCone": ("TRAFFIC_CONE", 0.4, 0.4, 0.7),
    "TrafficWarning": ("TRAFFIC_CONE", 0.9, 0.9, 1.0),
    "TrafficBarrier": ("BARRIER", 0.3, 2.0, 1.0),
}
_BRAKING = -0.15  # the throttle below which brake lights show


def _stations(lane: Any, overhang: float = 0.0) -> list[float]:
    """Metres along a lane, close enough on a bend for their chords to stay within 2 cm of it."""
    radius = getattr(lane, "radius", 0)
    count = math.ceil(lane.length / math.sqrt(0.16 * radius)) + 1 if radius else 2
    return np.linspace(-overhang, lane.length + overhang, count).tolist()


def _middle(lane: Any) -> np.ndarray:
    return np.array([lane.position(along, 0.0) for along in _stations(lane)])


def _edge(lane: Any, side: int, margin: float = 0.0, overhang: float = 0.0) -> np.ndarray:
    """Points (n, 2) on a lane's left (-1) or right (1) edge, `margin` metres outside it. A taper's right edge moves."""
    points = []
    for along in _stations(lane, overhang):
        half_width = lane.width / 2 if side < 0 else lane.width_at(along) - lane.width / 2
        points.append(lane.position(along, side * (half_width + margin)))
    return np.array(points)


def roads(blocks: list, constants: Any) -> dict:
    """Lanes' outlines and painted lines. `constants` is MetaDrive's module, or that of its fork, MetaUrban."""
    lanes, lines, kinds = [], [], constants.PGLineType
    for block in blocks:
        for road in (road for roads in block.block_network.graph.values() for road in roads.values()):
            for lane in road:
                # The surface runs on under the kerb, which MetaDrive sets 0.2 m from the lane.
                sides = [_edge(lane, side, margin=0.2, overhang=0.05) for side in (1, -1)]
                lanes.append(np.concatenate([sides[0], sides[1][::-1]]))
                for side, kind, colour in zip((-1, 1), lane.line_types, lane.line_colors):  # noqa: B905
                    if kind != kinds.NONE and (side < 0 or lane is road[-1]):
                        yellow = colour == constants.PGLineColor.YELLOW
                        lines.append((_edge(lane, side), yellow, kind == kinds.BROKEN))
    return {"lanes": lanes, "lines": lines}


def procedural_map(env: Any) -> dict:
    from metadrive import constants

    report = {**roads(env.current_map.blocks, constants), "sidewalks": [], "fences": [], "route": route(env.agent)}
    for block in env.current_map.blocks:
        for sidewalk in block.sidewalks.values():
            report["fences" if sidewalk["height"] else "sidewalks"].append(np.array(sidewalk["polygon"]))
    return report


def route(ego: Any) -> np.ndarray:
    """The middle of the ego's lane, from its first block to its goal."""
    graph, stops = ego.engine.current_map.road_network.graph, ego.navigation.checkpoints
    roads = [graph[start][end] for start, end in zip(stops, stops[1:])]  # noqa: B905, RUF007
    return np.concatenate([_middle(road[min(ego.lane_index[-1], len(road) - 1)]) for road in roads])


class ActorReporter:
    """Gives each object an id that lasts the episode, and reports poses.

    Args:
        classes: the number of each SemanticClass, by name.
        tracks: for a recorded drive, the id, class, length, width and height of each track, by its name.
    """

    def __init__(self, env: Any, classes: dict[str, int], tracks: dict[str, tuple] | None) -> None:
        self._env, self._classes, self._tracks = env, classes, tracks
        self._known: dict[str, tuple | None] = {}
        self._count = 0

    def _describe(self, thing: Any) -> tuple | None:
        name = type(thing).__name__
        if self._tracks is not None and thing is not self._env.agent:
            traffic = getattr(self._env.engine, "traffic_manager", None)
            return self._tracks.get(traffic._obj_id_to_scenario_id.get(thing.name)) if traffic else None
        if name in _BOXES:
            kind, *size = _BOXES[name]
        else:
            kind = "BUILDING" if "Building" in name else "TRUCK" if name == "XLVehicle" else "CAR"
            size = [thing.LENGTH, thing.WIDTH, thing.HEIGHT]
        self._count += 1
        return (self._count, self._classes[kind], *size)

    def table(self) -> np.ndarray:
        """Rows as `dreamland.world.actors` lays them out. Everything stands on the plane z = 0."""
        ego, rows = self._env.agent, []
        for thing in [ego, *(other for other in self._env.engine.get_objects().values() if other is not ego)]:
            if thing.name not in self._known:
                self._known[thing.name] = self._describe(thing)
            description = self._known[thing.name]
            if description:
                number, kind, length, width, height = description
                position, body = thing.origin.getPos(), thing._body
                speed = body.getLinearVelocity().getXy().length() if hasattr(body, "getLinearVelocity") else 0.0
                braking = getattr(thing, "throttle_brake", 0.0) < _BRAKING
                rows.append(
                    (
                        number,
                        kind,
                        position[0],
                        position[1],
                        height / 2,
                        thing.heading_theta,
                        length,
                        width,
                        height,
                        speed,
                        braking,
                    )
                )
        return np.array(rows, np.float64)
