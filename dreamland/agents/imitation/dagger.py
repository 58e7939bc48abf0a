"""`dreamland rl train --algorithm dagger`."""

from contextlib import ExitStack, closing
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch

from dreamland.agents import runs
from dreamland.agents.imitation.driver import WEIGHTS, Driver, read_driver, weights_file
from dreamland.agents.imitation.learner import Learner
from dreamland.agents.imitation.lessons import Lessons, Memory
from dreamland.agents.imitation.network import DriverNetwork
from dreamland.agents.imitation.practice import LOOKS, ROAD_LOOKS, Practice
from dreamland.agents.imitation.recorded import Recordings, find_recordings
from dreamland.agents.progress import CURVE, Budget, Progress
from dreamland.agents.runs import CITY, ROADS, RunSettings
from dreamland.core.folders import OutputFolder
from dreamland.envs.job_options import EnvOptions
from dreamland.envs.options import Options
from dreamland.renderers.devices import resolve_device
from dreamland.world.camera import Rig

_DRAWING_OPTIONS = ("size", "cameras", "renderer", "prompt", "device")  # which the roads share with the cities
_FIXED_OPTIONS = ("channels", "state", "image_only", "discrete_action")
_CITY_HORIZON = 1200  # steps, so that little time goes in queues
_LOOKS_A_CITY = 4  # each takes seconds to light, and memory for its shadows
_GPU_MEMORY_SHARE = 0.2  # of what is free, for the lessons
_CPU_BATCH = 64
_GPU_BATCH = 512
_REUSE = 6  # times that a lesson is learnt from, on average
_FIRST_LESSONS = 8  # batches that are gathered before the first update of a sitting
_ROAD_SHARE = 0.25  # of a batch, if there are lessons from cities too
_ROAD_LESSONS_EACH = 32  # that are needed for each place in a batch, lest the first few be learnt by heart
_RECORDED_EVERY = 2000  # steps, after which one more recorded episode is drawn
_EXPERT_SHARE = 0.15  # of the driving, once the learner can stay on the road
_WEANING = 0.15  # of the budget, in which the expert's share falls to that


def _new_driver(settings: RunSettings, device: str) -> Driver:
    fixed = [name for name in _FIXED_OPTIONS if name in settings.env]
    if fixed:
        raise ValueError(f"DAgger's driver has its own observations and actions, so it cannot take {', '.join(fixed)}.")
    if settings.init is not None:
        if "size" in settings.env or "cameras" in settings.env:
            raise ValueError("The driver of --init has its own size and camera.")
        return read_driver(settings.init, device)
    cameras = settings.env.get("cameras", Options.cameras)
    rig = Rig(cameras, settings.env.get("size", Options.size))
    if len(rig.names) > 1:
        raise ValueError("DAgger's driver has one camera.")
    return Driver(DriverNetwork(rig.size).to(device), cameras)


class _School:
    """All that gives lessons, and the memories of them."""

    def __init__(self, settings: RunSettings, driver: Driver, device: str, seed: int, stack: ExitStack) -> None:
        self._driver = driver
        self._stack = stack
        self._rng = np.random.default_rng(seed)
        self._looks = self._rng.permutation(LOOKS).tolist()
        self._practices: list[Practice] = []
        for options in settings.options_by_city():
            self._enrol(settings.env_id, options)
        drawing = {name: settings.env[name] for name in _DRAWING_OPTIONS if name in settings.env}
        if settings.road_envs:
            self._enrol(ROADS, drawing | {"num_envs": settings.road_envs})
        self._recordings = None
        if settings.lessons is not None:
            recordings = Recordings(Path(settings.lessons), drawing | driver.options, self._rng)
            self._recordings = stack.enter_context(closing(recordings))
        self._undrawn = _RECORDED_EVERY  # steps since a recorded episode was drawn

        most_bytes = runs.BUFFER_BYTES
        if device != "cpu":
            free_bytes, _ = torch.cuda.mem_get_info(device)
            most_bytes = int(_GPU_MEMORY_SHARE * free_bytes)
        has_roads = self._recordings is not None or not all(practice.is_city for practice in self._practices)
        road_share = 1.0 if settings.env_id == ROADS else _ROAD_SHARE if has_roads else 0.0
        self._cities = Memory(driver.network.size, int(most_bytes * (1 - road_share)), device)
        self._roads = Memory(driver.network.size, int(most_bytes * road_share), device)

    def _enrol(self, env_id: str, options: EnvOptions) -> None:
        options = options | self._driver.options
        if env_id == CITY:
            options = {"horizon": _CITY_HORIZON} | options | {"state": "traffic"}
        envs = self._stack.enter_context(closing(gym.make_vec(env_id, output="torch", **options)))
        looks = None
        if "prompt" not in options and env_id == CITY:
            looks = self._looks[:_LOOKS_A_CITY]
            self._looks = self._looks[_LOOKS_A_CITY:] + looks
        elif "prompt" not in options:
            looks = ROAD_LOOKS
        self._practices.append(Practice(envs, looks, self._rng))

    @property
    def added(self) -> int:
        """The lessons that have been gathered."""
        return self._cities.added + self._roads.added

    def step(self, expert_share: float, progress: Progress) -> None:
        """Step every env once."""
        before = progress.steps
        for practice in self._practices:
            memory = self._cities if practice.is_city else self._roads
            memory.add(practice.step(self._driver, expert_share, progress))
        self._undrawn += progress.steps - before
        if self._recordings is not None and self._undrawn >= _RECORDED_EVERY:
            self._undrawn = 0
            self._roads.add(self._recordings.draw_next())

    def sample(self, count: int) -> Lessons:
        if not len(self._roads):
            return self._cities.sample(count)
        if not len(self._cities):
            return self._roads.sample(count)
        from_roads = min(round(count * _ROAD_SHARE), len(self._roads) // _ROAD_LESSONS_EACH)
        pairs = zip(self._cities.sample(count - from_roads), self._roads.sample(from_roads), strict=True)
        return Lessons(*map(torch.cat, pairs))


def imitate(settings: RunSettings, out: Path, budget: Budget, checkpoint_every: int | None) -> None:
    """Train a pixel driver, as `train` describes. The lessons are not saved, so each sitting gathers new ones."""
    device = resolve_device(settings.env.get("device", "auto"))
    torch.manual_seed(settings.seed)
    driver = _new_driver(settings, device)
    learner = Learner(driver.network)
    inputs = settings.input_files()
    if settings.init is not None:
        inputs["driver to start from"] = [weights_file(settings.init)]
    if settings.lessons is not None:
        inputs["recorded episodes"] = find_recordings(Path(settings.lessons))

    def save() -> None:
        driver.save(out / WEIGHTS)
        runs.save_checkpoint(learner.state(), progress, out)

    with OutputFolder(out, "rl train", [runs.CHECKPOINT, CURVE, WEIGHTS]) as folder, ExitStack() as stack:
        folder.resume(settings.portable().as_json(), inputs, manifest=runs.SETTINGS)
        earlier = runs.Sittings()
        if folder.has(out / runs.CHECKPOINT):
            earlier = runs.load_checkpoint(out, device, learner.restore)
        school = _School(settings, driver, device, (settings.seed + earlier.steps) % 2**32, stack)
        progress = stack.enter_context(closing(Progress(budget, checkpoint_every, *earlier)))
        batch = _CPU_BATCH if device == "cpu" else _GPU_BATCH
        owed = 0  # lessons that are still to be learnt from
        while progress.share < 1:
            unweaned = 0.0 if settings.init else 1 - progress.share / _WEANING
            earlier_lessons = school.added
            school.step(max(unweaned, _EXPERT_SHARE), progress)
            if school.added >= _FIRST_LESSONS * batch:
                updates, owed = divmod(owed + _REUSE * (school.added - earlier_lessons), batch)
                for _ in range(updates):
                    learner.update(school.sample(batch), progress.share)
            progress.show_episodes()
            progress.show_steps()
            if progress.is_save_due:
                save()
        save()
