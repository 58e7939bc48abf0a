"""One recorded drive: read, checked, mended, and moved so that the ego starts at the origin."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np
import shapely

from dreamland.simulators.commands import RouteJunction
from dreamland.simulators.recordings import masts, recorded_map
from dreamland.simulators.recordings.junctions import find_stop_lines
from dreamland.simulators.recordings.scenario_files import read_pickle
from dreamland.simulators.recordings.tracks import DT, ego_is_parked, read_tracks
from dreamland.world import geometry
from dreamland.world.actors import ACTOR, HEAD_SIZE, LightState, box_sizes, to_matrix, xy
from dreamland.world.episode import Episode
from dreamland.world.scene import Scene
from dreamland.world.semantics import SemanticClass

_KEYS = ("metadata", "tracks", "dynamic_map_states", "map_features")
_LIGHT_STATES = {  # by the last word of a data set's name for the state
    "STOP": LightState.RED,
    "RED": LightState.RED,
    "CAUTION": LightState.YELLOW,
    "YELLOW": LightState.YELLOW,
    "GO": LightState.GREEN,
    "GREEN": LightState.GREEN,
}
_MAX_JUMP = 100.0  # m in a step; MetaDrive ends the route at a larger one
_ELBOW_ROOM = 0.6  # m between any actor and the background


def is_parked(path: Path) -> bool:
    """Whether the ego of the drive in a file goes nowhere. Raises a ValueError for a file that is not a scenario."""
    scenario = _read_scenario(path)
    with _blaming(path):
        return ego_is_parked(scenario)


class Recording:
    """The drive in a ScenarioNet file. One that is damaged or malformed raises a ValueError that names it.

    Attributes:
        data: the ego's track and the road's lines, as a scenario for MetaDrive.
        tracks: everyone else, for the worker to replay. `actors` is (steps, tracks, 12), `valid` is (steps, tracks),
            and `parked` says whether the ego goes nowhere.
        schedule: (steps,), how many metres along the route the recorded driver was.
        stop_lines: where traffic lights hold the route.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        scenario = _read_scenario(path)
        with _blaming(path):
            self._tracks = read_tracks(scenario)
            self._route = _until_a_jump(xy(self._tracks.actors[:, 0]))
            self.schedule = geometry.arc_lengths(self._route)
            features = _centred_features(scenario["map_features"], self._tracks.origin)
            self._map = recorded_map.RecordedMap(features, self._route)
            self._read_lights(scenario["dynamic_map_states"])
            self.data = self._scenario_for_metadrive(features)
            self.tracks = {
                "actors": to_matrix(self._tracks.actors[:, 1:]),
                "valid": self._tracks.valid[:, 1:],
                "parked": ego_is_parked(scenario),
            }

    def lights(self, step: int) -> np.ndarray:
        """The traffic lights' rows of the actor table at a step. After the recording ends they hold."""
        self._lights["light"] = self._light_states[min(step, len(self._light_states) - 1)]
        return self._lights

    def episode(self, seed: int = 0) -> Episode:
        """The drive just as it was logged, the ego included, with the look that `seed` gives. It needs no simulator."""
        frames = []
        for step in range(len(self._route)):
            seen = self._tracks.actors[step, self._tracks.valid[step]]
            frames.append(np.concatenate([seen, self.lights(step)]))
        return Episode(self.scene(), frames, seed)

    def scene(self) -> Scene:
        """The map near the route."""
        trails = []
        reaches = []  # m from each actor's centre to its farthest corner
        for column in range(1, self._tracks.valid.shape[1]):
            track = self._tracks.actors[self._tracks.valid[:, column], column]
            points = xy(track)
            reaches.append(np.hypot(track["length"], track["width"]).max(initial=0) / 2)
            trails.append(shapely.linestrings(np.concatenate([points[::5], points[-1:] + 0.01])))
        radii = np.add(reaches, _ELBOW_ROOM)
        occupied = geometry.merge(shapely.buffer(shapely.simplify(trails, 0.3), radii, quad_segs=2))
        return self._map.scene(occupied, self._signals.masts)

    def junctions(self) -> list[RouteJunction]:
        """Those on the route."""
        return self._map.junctions()

    def _read_lights(self, lights: dict) -> None:
        steps = slice(self._tracks.first_step, self._tracks.first_step + len(self._tracks.valid))
        self._signal_lanes: list[np.ndarray] = []
        states = []
        for name, light in lights.items():
            shown = [_light_state(state) for state in light["state"]["object_state"][steps]]
            lane = self._map.lane(str(name))
            if lane is not None and any(shown):
                states.append(shown)
                self._signal_lanes.append(lane)
        self._light_states = np.array(states, float).reshape(len(states), len(self._tracks.valid)).T
        self.stop_lines = find_stop_lines(self._route, self.schedule, self._signal_lanes, self._light_states)

    @cached_property
    def _signals(self) -> masts.Signals:
        """Left until it is needed, since it needs the road, which is built while the worker resets."""
        return masts.hang_signals(self._signal_lanes, self._map.road)

    @cached_property
    def _lights(self) -> np.ndarray:
        heads = self._signals.heads
        lights = np.zeros(len(heads), ACTOR)
        lights["id"] = self._tracks.next_id + np.arange(len(heads))
        lights["kind"] = SemanticClass.TRAFFIC_LIGHT
        xy(lights)[:] = heads[:, :2]
        lights["z"] = masts.HEAD_HEIGHT
        lights["heading"] = heads[:, 2]
        box_sizes(lights)[:] = HEAD_SIZE
        return lights

    def _scenario_for_metadrive(self, features: dict[str, dict]) -> dict:
        """Built afresh, so that MetaDrive meets no odd entry, nor one that names a class for it to import.

        It has no lanes or lights, which take most of a reset to build, and which nothing in MetaDrive's task reads.
        """
        ego = self._tracks.actors[:, 0]
        steps = len(ego)
        precision = self._tracks.origin.dtype
        state = {name: ego[name].astype(precision) for name in ("heading", "length", "width", "height")}
        state["position"] = np.column_stack([xy(ego), np.zeros(steps)]).astype(precision)
        state["velocity"] = self._tracks.ego_velocity
        state["valid"] = self._tracks.valid[:, 0]
        return {
            "id": self.path.name,
            "version": "",
            "length": steps,
            "metadata": {
                "scenario_id": self.path.name,
                "sdc_id": "ego",
                "ts": np.arange(steps) * DT,
                "dataset": "",
                "coordinate": "metadrive",
                "metadrive_processed": False,
            },
            "tracks": {"ego": {"type": "VEHICLE", "state": state, "metadata": {"type": "VEHICLE", "object_id": "ego"}}},
            "dynamic_map_states": {},
            "map_features": {name: feature for name, feature in features.items() if _concerns_metadrive(feature)},
        }


def _read_scenario(path: Path) -> dict:
    scenario = read_pickle(path)
    if not isinstance(scenario, dict) or any(key not in scenario for key in _KEYS):
        raise ValueError(f"{path} is not a ScenarioNet scenario, which is a dict with the keys {', '.join(_KEYS)}.")
    return scenario


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    """Turn whatever a malformed scenario raises into a ValueError that names its file."""
    try:
        yield
    except KeyError as error:
        raise ValueError(f"{path} is not a valid ScenarioNet scenario: it lacks the entry {error}.") from error
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is not a valid ScenarioNet scenario: {error}.") from error


def _until_a_jump(path: np.ndarray) -> np.ndarray:
    jumps = np.flatnonzero(np.hypot(*np.diff(path, axis=0).T) > _MAX_JUMP)
    return path[: max(jumps[0], 2)].copy() if len(jumps) else path.copy()


def _centred_features(features: dict, origin: np.ndarray) -> dict[str, dict]:
    """Each map feature's type and its points (..., 2), relative to `origin`. A third column is a height or heading."""
    centred = {}
    for name, feature in features.items():
        shapes = {}
        for key in ("polyline", "polygon", "position"):
            if len(feature.get(key, ())):
                shapes[key] = np.asarray(feature[key])[..., :2] - origin
                if not np.isfinite(shapes[key]).all():
                    raise ValueError(f"a {key} has coordinates that are not finite")
        if "polyline" in shapes and "polygon" in shapes:
            # Some nuScenes exports give street centre lines relative to the ego, while all else is global.
            gap = shapes["polygon"].mean(axis=0) - shapes["polyline"].mean(axis=0)
            if np.hypot(*(gap - origin)) < np.hypot(*gap) - 20:
                shapes["polyline"] = np.asarray(feature["polyline"])[:, :2]
        centred[str(name)] = {"type": str(feature["type"]), **shapes}
    return centred


def _concerns_metadrive(feature: dict) -> bool:
    if feature["type"] == "ROAD_EDGE_SIDEWALK":
        return "polygon" in feature
    return "polyline" in feature and not feature["type"].startswith(("LANE_", "CROSSWALK"))


def _light_state(name: str | None) -> LightState:
    return _LIGHT_STATES.get(str(name).rpartition("_")[2], LightState.OFF)
