"""Small scenes and files that tests share."""

import pickle
import time

import numpy as np
import psutil
import shapely

from dreamland import Actor, Mount, Scene, SemanticClass
from dreamland.agents import expert_action
from dreamland.renderers.generators import generator_loader
from dreamland.renderers.raster.renderer import CpuRenderer
from dreamland.renderers.raster.shots import ego_shots
from dreamland.renderers.scenery.stage import Stage
from dreamland.world import Marking
from dreamland.world.actors import to_table
from dreamland.world.camera import Rig
from dreamland.world.street import built_in_street

EGO = Actor(1, SemanticClass.CAR, (0.0, 0.0, 0.7), 0.0, (4.5, 1.8, 1.4))
RENDERER = CpuRenderer()


def straight_road(**parts):
    """Along x, 12 m wide, with a solid yellow line at y = 2 and a dashed white one at y = -2."""
    lines = (
        Marking(np.array([[-50.0, 2], [400, 2]]), yellow=True),
        Marking(np.array([[-48.0, -2], [400, -2]]), dashed=True),
    )
    return Scene(shapely.box(-50, -6, 400, 6), np.array([[0.0, 0], [300, 0]]), **{"markings": lines} | parts)


def shot(stage, actors=(), mount=None, size=(144, 256), ego=EGO):
    table = to_table([ego, *actors])
    return ego_shots(stage, table, Rig(mount or Mount(), size))[0]


def draw(*arguments, **keywords):
    return RENDERER.draw([shot(*arguments, **keywords)])[0]


def street_shots(prompt, frames, size=(144, 256), seed=0, mount=None):
    episode = built_in_street(seed, max(frames) + 1, prompt)
    stage, rig = Stage.of(episode), Rig(mount or Mount(), size)
    return [ego_shots(stage, episode.frames[n], rig)[0] for n in frames]


def load_generator(renderer):
    """What `renderer=` names, on the CPU."""
    return generator_loader(renderer)("cpu")


def drive(env, steps):
    """The expert's actions and what each returned, until the episode ends."""
    actions, results = [], []
    while len(actions) < steps and not (results and any(results[-1][2:4])):
        actions.append(expert_action(env))
        results.append(env.step(actions[-1]))
    return actions, results


def contents(folder):
    """Every file's bytes, by its path within a folder."""
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_end(processes):
    """They end soon. Orphans may stay as zombies where nothing reaps them."""

    def ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(lambda: all(map(ended, processes)))


def wait_until(condition):
    for _ in range(2400):
        if condition():
            return
        time.sleep(0.05)
    raise AssertionError("It did not happen.")


def assert_same(first, second):
    assert first.keys() == second.keys()
    for key in first:
        np.testing.assert_array_equal(first[key], second[key], err_msg=key)


STEPS = 60
ORIGIN = np.array([1000.0, -500.0, 0.0])


def _track(name, kind, start, velocity, size):
    time = np.arange(STEPS)[:, None] * 0.1
    state = {
        "position": ORIGIN + np.array([*start, 0]) + time * np.array([*velocity, 0]),
        "heading": np.full(STEPS, np.arctan2(velocity[1], velocity[0])),
        "velocity": np.tile(np.array(velocity, float), (STEPS, 1)),
        "valid": np.ones(STEPS, bool),
        **{key: np.full(STEPS, value) for key, value in zip(("length", "width", "height"), size, strict=True)},
    }
    return {"type": kind, "state": state, "metadata": {"type": kind, "object_id": name}}


def made_up_scenario():
    """A straight two-lane road with no lane polygons, far from the origin. Its light turns green at step 20."""

    def line(kind, y, start=-40, end=120):
        return {"type": kind, "polyline": ORIGIN + np.array([[x, y, 0.0] for x in range(start, end + 1, 2)])}

    tracks = [
        ("ego", "VEHICLE", (0, 0), (8, 0), (4.5, 1.8, 1.5)),
        ("bus", "VEHICLE", (60, 3.5), (-5, 0), (11.5, 2.5, 3.2)),
        ("follower", "VEHICLE", (-14, 0), (8, 0), (4.4, 1.8, 1.4)),
        ("walker", "PEDESTRIAN", (20, -4), (1, 0), (0.6, 0.6, 1.7)),
        ("rider", "CYCLIST", (15, 4.8), (4, 0), (1.8, 0.6, 1.7)),
        ("cone", "TRAFFIC_CONE", (12, -2.2), (0, 0), (0.4, 0.4, 0.7)),
    ]
    light = {
        "type": "TRAFFIC_LIGHT",
        "state": {"object_state": ["LANE_STATE_STOP"] * 20 + ["LANE_STATE_GO"] * (STEPS - 20)},
        "lane": "through",
        "stop_point": ORIGIN + np.array([24.0, 0, 0]),
        "metadata": {"type": "TRAFFIC_LIGHT", "object_id": "through"},
    }
    crossing = ORIGIN + np.array([[25.0, -3, 0], [28, -3, 0], [28, 6, 0], [25, 6, 0]])
    return {
        "id": "made-up",
        "version": "1",
        "length": STEPS,
        "metadata": {"sdc_id": "ego", "ts": np.arange(STEPS) * 0.1, "dataset": "made up", "scenario_id": "made-up"}
        | {"coordinate": "metadrive", "metadrive_processed": False},
        "tracks": {track[0]: _track(*track) for track in tracks},
        "dynamic_map_states": {"through": light},
        "map_features": {
            "approach": line("LANE_SURFACE_STREET", 0, end=24),
            "through": line("LANE_SURFACE_STREET", 0, start=24),
            "oncoming": line("LANE_SURFACE_STREET", 3.5),
            "middle": line("ROAD_LINE_SOLID_DOUBLE_YELLOW", 1.75),
            "right": line("ROAD_EDGE_BOUNDARY", -3),
            "left": line("ROAD_EDGE_BOUNDARY", 6),
            "crossing": {"type": "CROSSWALK", "polygon": crossing},
            "sign": {"type": "STOP_SIGN", "position": ORIGIN + np.array([22.0, -3.8, 0])},
        },
    }


def write_pickle(path, value, protocol=4):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(pickle.dumps(value, protocol))
    return path


class Inverter:
    """A generator that notes the size of each batch."""

    slow = True

    def __init__(self, fingerprint="inverter"):
        self.fingerprint, self.batches = fingerprint, []

    def generate(self, layers, preserved, prompts, seeds):
        self.batches.append(len(prompts))
        return 255 - layers.image
