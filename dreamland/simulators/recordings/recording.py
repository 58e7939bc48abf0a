"""One recorded drive: read, checked, mended, and moved so that the ego starts at the origin."""

from pathlib import Path
from typing import Any

import numpy as np
import shapely

from dreamland.simulators.recordings import recorded_map
from dreamland.simulators.recordings.scenario_files import read_pickle
from dreamland.world import geometry
from dreamland.world.actors import ACTOR, LightState, box_sizes, xy
from dreamland.world.episode import Episode
from dreamland.world.scene import Scene
from dreamland.world.semantics import SemanticClass as Kind

_KEYS = ("id", "version", "length", "metadata", "tracks", "dynamic_map_states", "map_features")
_VEHICLE_MODULE = "metadrive.component.vehicle.vehicle_type"
_VEHICLE_CLASSES = ("DefaultVehicle", "TrafficDefaultVehicle", "SVehicle", "MVehicle", "LVehicle", "XLVehicle")
_FIXED_BOXES = {"TRAFFIC_CONE": (Kind.TRAFFIC_CONE, 0.4, 0.4, 0.7), "TRAFFIC_BARRIER": (Kind.BARRIER, 0.3, 2.0, 1.0)}
_LIGHT_WORDS = {
    LightState.RED: ("STOP", "RED"),
    LightState.YELLOW: ("CAUTION", "YELLOW"),
    LightState.GREEN: ("GO", "GREEN"),
}
_MAX_JUMP = 100.0  # m in a step; MetaDrive ends the route at a larger one
_MAX_REACH = 20_000.0  # m from the ego's start


class Recording:
    """Attributes:
    data: the scenario, for MetaDrive.
    tracks: the id, class, length, width and height to draw for each track, by its name.
    schedule: how far along the route the recorded driver was at each step.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.data = path, read_pickle(path)
        if not isinstance(self.data, dict) or any(key not in self.data for key in _KEYS):
            raise ValueError(f"{path} is not a ScenarioNet scenario, which is a dict with the keys {', '.join(_KEYS)}.")
        try:
            self._read()
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is not a valid ScenarioNet scenario: {error!r}") from error

    def _read(self) -> None:
        tracks, self._features = self.data["tracks"], self.data["map_features"]
        ego_name = str(self.data["metadata"]["sdc_id"])
        self._centre(np.array(tracks[ego_name]["state"]["position"][0][:2]))
        path = tracks[ego_name]["state"]["position"][:, :2].astype(float)
        jumps = np.flatnonzero(np.hypot(*np.diff(path, axis=0).T) > _MAX_JUMP)
        self._route = path[: max(jumps[0], 2)] if len(jumps) else path
        self.schedule = geometry.arc_lengths(self._route)
        others = {name: track for name, track in tracks.items() if name != ego_name and np.any(track["state"]["valid"])}
        self.tracks = {name: (number, *_box(track)) for number, (name, track) in enumerate(others.items(), start=2)}
        self._paths = [
            track["state"]["position"][np.asarray(track["state"]["valid"], bool), :2] for track in others.values()
        ]
        if len(path) < 2 or not all((np.abs(points) < _MAX_REACH).all() for points in [self._route, *self._paths]):
            raise ValueError(
                f"a track is too short, or has positions that are not within {_MAX_REACH:.0f} m of the ego"
            )
        for track in tracks.values():
            # MetaDrive imports and calls whatever class this entry names.
            module, name = track["metadata"].get("spawn_info", {}).get("type", ("", ""))
            if module != _VEHICLE_MODULE or name not in _VEHICLE_CLASSES:
                track["metadata"].pop("spawn_info", None)
        self._map = recorded_map.RecordedMap(self._features, self._route)
        self._read_lights(first_id=len(others) + 2)

    def _centre(self, origin: np.ndarray) -> None:
        """Subtract as MetaDrive would, in the data's own precision, so that its trajectories stay the same."""

        def move(holder: dict, key: str) -> None:
            if key in holder:
                points = np.array(holder[key])
                holder[key] = points = points if points.dtype.kind == "f" else points.astype(float)
                if points.size:
                    points[..., :2] -= origin
                if key != "position" and not np.isfinite(points[..., :2]).all():
                    raise ValueError(f"a {key} has coordinates that are not finite")

        for track in self.data["tracks"].values():
            move(track["state"], "position")
        for light in self.data["dynamic_map_states"].values():
            move(light, "stop_point")
            move(light["state"], "stop_point")
        for feature in self._features.values():
            if not _is_already_relative(feature, origin):
                move(feature, "polyline")
            move(feature, "polygon")
            move(feature, "position")

    def _read_lights(self, first_id: int) -> None:
        self._heads: list[np.ndarray] = []
        states = []
        for lane, light in self.data["dynamic_map_states"].items():
            shown = [_light_state(word) for word in light["state"]["object_state"]]
            head = self._map.signal_head(str(lane), np.array(self._heads).reshape(-1, 3))
            if head is not None and any(shown):
                self._heads.append(head)
                states.append(shown)
        self._states = np.array(states, float).reshape(len(states), self.data["length"]).T
        self._lights = np.zeros(len(states), ACTOR)
        self._lights["id"], self._lights["kind"] = first_id + np.arange(len(states)), Kind.TRAFFIC_LIGHT
        self._lights["x"], self._lights["y"], self._lights["heading"] = np.reshape(self._heads, (-1, 3)).T
        self._lights["z"] = recorded_map.HEAD_HEIGHT
        box_sizes(self._lights)[:] = recorded_map.HEAD_SIZE

    def lights(self, step: int) -> np.ndarray:
        """The traffic lights' rows of the actor table. After the recording ends they hold, as MetaDrive's do."""
        self._lights["light"] = self._states[min(step, len(self._states) - 1)]
        return self._lights

    def episode(self, seed: int = 0) -> Episode:
        """The drive just as it was logged, the ego included. It needs no simulator."""
        ego_name, steps = str(self.data["metadata"]["sdc_id"]), len(self._route)
        tables, shown = [], []
        try:
            for name, box in ({ego_name: (1, *_box(self.data["tracks"][ego_name]))} | self.tracks).items():
                state, table = self.data["tracks"][name]["state"], np.zeros(steps, ACTOR)
                table[["id", "kind", "length", "width", "height"]] = box
                xy(table)[:], table["z"] = state["position"][:steps, :2], box[-1] / 2
                table["heading"] = np.ravel(state["heading"])[:steps]
                table["speed"] = np.hypot(*np.asarray(state["velocity"])[:steps, :2].T)
                tables.append(table)
                shown.append(np.ravel(state["valid"])[:steps].astype(bool) | (name == ego_name))
        except (LookupError, TypeError, ValueError) as error:
            raise ValueError(f"{self.path} is not a valid ScenarioNet scenario: {error!r}") from error
        rows, valid = np.stack(tables, axis=1), np.stack(shown, axis=1)
        frames = [np.concatenate([rows[step, valid[step]], self.lights(step)]) for step in range(steps)]
        return Episode(self.scene(), frames, seed)

    def scene(self) -> Scene:
        trails = [shapely.LineString(np.concatenate([points[::5], points[-1:] + 0.01])) for points in self._paths]
        occupied = geometry.merge(shapely.buffer(shapely.simplify(trails, 0.3), 2.8, quad_segs=2))
        return self._map.scene(occupied, np.reshape(self._heads, (-1, 3)))


def _is_already_relative(feature: dict[str, Any], origin: np.ndarray) -> bool:
    """Some nuScenes exports give street centre lines relative to the ego, while all else is global."""
    if not (len(feature.get("polyline", ())) and len(feature.get("polygon", ()))):
        return False
    gap = np.mean(feature["polygon"], axis=0)[:2] - np.mean(feature["polyline"], axis=0)[:2]
    return bool(np.hypot(*(gap - origin)) < np.hypot(*gap) - 20)


def _light_state(word: str | None) -> LightState:
    last = str(word).rpartition("_")[2]
    return next((state for state, words in _LIGHT_WORDS.items() if last in words), LightState.OFF)


def _box(track: dict[str, Any]) -> tuple:
    """The class and the size that a track was recorded with."""
    if track["type"] in _FIXED_BOXES:
        kind, *size = _FIXED_BOXES[track["type"]]
        return (int(kind), *size)
    state, label = track["state"], str(track["metadata"].get("type", "")).lower()
    usual = {"PEDESTRIAN": (0.7, 0.7, 1.75), "CYCLIST": (1.75, 0.6, 1.75)}.get(track["type"], (4.6, 1.85, 1.5))
    valid = np.asarray(state["valid"], bool)
    logged = [
        float(np.median(np.asarray(state[key])[valid])) if key in state else 0.0
        for key in ("length", "width", "height")
    ]
    length, width, height = (
        value if 0.2 < value < 40 else default for value, default in zip(logged, usual, strict=True)
    )
    length, width = max(length, width), min(length, width)  # nuScenes has the two swapped
    if track["type"] == "PEDESTRIAN":
        kind = Kind.PEDESTRIAN
    elif track["type"] == "CYCLIST" or length < 2.7:
        kind = Kind.MOTORCYCLE if "motor" in label or track["type"] == "VEHICLE" else Kind.BICYCLE
    elif "bus" in label or (length > 9.5 and "." not in label):
        kind = Kind.BUS
    else:
        kind = Kind.TRUCK if length > 6.3 or height > 2.6 else Kind.CAR
    return int(kind), length, width, height
