"""`dreamland rl train --algorithm dagger`."""

from contextlib import ExitStack, closing
from pathlib import Path

import torch

from dreamland.agents import runs
from dreamland.agents.imitation.driver import WEIGHTS, Driver, read_driver, weights_file
from dreamland.agents.imitation.learner import Learner
from dreamland.agents.imitation.network import DriverNetwork
from dreamland.agents.imitation.recorded import find_recordings
from dreamland.agents.imitation.school import School
from dreamland.agents.progress import CURVE, Budget, Progress
from dreamland.agents.runs import RunSettings
from dreamland.core.folders import OutputFolder
from dreamland.envs.options import Options
from dreamland.renderers.devices import resolve_device
from dreamland.world.camera import Rig

_FIXED_OPTIONS = ("channels", "state", "image_only", "discrete_action")
_CPU_BATCH = 128
_GPU_BATCH = 512
_FIRST_LESSONS = 8  # batches that are gathered before the first update of a sitting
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
        school = School(settings, driver, device, (settings.seed + earlier.steps) % 2**32, stack)
        progress = stack.enter_context(closing(Progress(budget, checkpoint_every, *earlier)))
        batch = _CPU_BATCH if device == "cpu" else _GPU_BATCH
        owed = 0  # lessons that are still to be learnt from
        while progress.share < 1:
            unweaned = 0.0 if settings.init else 1 - progress.share / _WEANING
            earlier_worth = school.worth
            school.step(max(unweaned, _EXPERT_SHARE), progress)
            if school.gathered >= _FIRST_LESSONS * batch:
                updates, owed = divmod(owed + school.worth - earlier_worth, batch)
                for _ in range(updates):
                    learner.update(school.sample(batch), progress.share)
            progress.show_episodes()
            progress.show_steps()
            if progress.is_save_due:
                save()
        save()
