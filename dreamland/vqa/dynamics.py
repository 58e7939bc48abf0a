"""Where MetaDrive's car goes under MetaVQA's actions."""

from contextlib import closing

from dreamland.core.outputs import PathLike
from dreamland.simulators.metadrive.engine import MetaDriveEngine
from dreamland.vqa.views import ACTIONS, Manoeuvre, Paths

ASKED = tuple(ACTIONS)[:5]
SPEEDS, SECONDS = (3, 7, 12, 18), (0.5, 1.0, 1.5, 2.0)  # m/s, and s


def measure_paths(python: PathLike | None = None) -> Paths:
    """Of the car on map 0. MetaDrive varies its engine and brakes by the map, which no picture would show."""
    trials = [(speed, action) for speed in SPEEDS for action in ASKED]
    with closing(MetaDriveEngine({"map": "S", "traffic_density": 0}, python=python)) as simulator:
        steps = [round(seconds / simulator.spec.dt) for seconds in SECONDS]
        paths = simulator.roll_out([(speed, ACTIONS[action].controls) for speed, action in trials], steps[-1])
    return {
        Manoeuvre(speed, action, seconds): path[: count + 1]
        for (speed, action), path in zip(trials, paths, strict=True)
        for seconds, count in zip(SECONDS, steps, strict=True)
    }
