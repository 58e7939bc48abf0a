"""`dreamland rl train`."""

import csv
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from tqdm import tqdm

from dreamland.agents import runs
from dreamland.agents.runs import CurvePoint, RunSettings
from dreamland.core import checks
from dreamland.core.folders import OutputFolder
from dreamland.core.outputs import CHECKPOINT_SECONDS, atomic
from dreamland.envs.job_options import input_files, with_default_split
from dreamland.envs.sb3 import make_sb3_env

checks.require("tensorboard", "rl")
from stable_baselines3 import SAC  # noqa: E402
from stable_baselines3.common.callbacks import BaseCallback  # noqa: E402
from stable_baselines3.common.logger import configure  # noqa: E402
from stable_baselines3.common.vec_env import VecEnvWrapper  # noqa: E402
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn  # noqa: E402

CURVE = "episodes.csv"
_CURVE_COLUMNS = ("steps", "return", "length", "route_completion", "success")
_REWARD_SCALE = 0.1  # brings returns near 1, so that the value's loss does not swamp the shared CNN
_RECENT = 50  # episodes, whose means the progress bar shows


class _ScaledReward(VecEnvWrapper):
    def reset(self) -> VecEnvObs:
        return self.venv.reset()

    def step_wait(self) -> VecEnvStepReturn:
        observation, reward, done, infos = self.venv.step_wait()
        return observation, reward * _REWARD_SCALE, done, infos


class _Progress(BaseCallback):
    """Notes each episode, moves the bar, and saves between updates."""

    model: runs.Model

    def __init__(self, out: Path, bar: tqdm, curve: list[CurvePoint], checkpoint_every: int) -> None:
        super().__init__()
        self._out = out
        self._bar = bar
        self._curve = curve
        self._checkpoint_every = checkpoint_every
        self._saved_step = bar.n
        self._saved_at = time.monotonic()

    def _note_episode(self, info: dict) -> None:
        point = CurvePoint(
            steps=float(self.num_timesteps),
            total_reward=float(info["episode"]["r"]),
            length=float(info["episode"]["l"]),
            route_completion=float(info["route_completion"]),
            success=float(info["is_success"]),
        )
        self._curve.append(point)
        recent = CurvePoint(*np.mean(self._curve[-_RECENT:], axis=0))
        self.logger.record("rollout/route_completion", recent.route_completion)
        self._bar.set_postfix({"return": recent.total_reward, "completion": recent.route_completion}, refresh=False)

    def _on_step(self) -> bool:
        for info in self.locals["infos"]:
            if "episode" in info:
                self._note_episode(info)
        self._bar.update(min(self.num_timesteps, self._bar.total) - self._bar.n)
        return True

    def _on_rollout_start(self) -> None:
        unsaved_steps = self.model.num_timesteps - self._saved_step
        if unsaved_steps >= self._checkpoint_every or time.monotonic() - self._saved_at >= CHECKPOINT_SECONDS:
            self.save()

    def save(self) -> None:
        self._saved_step = self.model.num_timesteps
        self._saved_at = time.monotonic()
        runs.save_checkpoint(self.model, self._out / runs.CHECKPOINT, self._curve)
        _write_curve(self._out, self._curve)


def _write_curve(out: Path, curve: list[CurvePoint]) -> None:
    with atomic(out / CURVE) as scratch, scratch.open("w", newline="") as file:
        csv.writer(file).writerows([_CURVE_COLUMNS, *curve])


def _learn(model: runs.Model, curve: list[CurvePoint], out: Path, steps: int, checkpoint_every: int) -> None:
    if isinstance(model, SAC):
        model.learning_starts = model.num_timesteps + runs.SAC_WARM_UP  # the replay buffer is not saved
    # TensorBoard gives each run's events a new name, so it replaces nothing.
    model.set_logger(configure(str(out / "tensorboard"), ["tensorboard"]))
    with (
        closing(model.logger),
        tqdm(desc="Training", total=steps, initial=model.num_timesteps, unit="step", mininterval=2) as bar,
    ):
        progress = _Progress(out, bar, curve, checkpoint_every)
        model.learn(steps - model.num_timesteps, progress, reset_num_timesteps=False)
        progress.save()


def train(settings: RunSettings, out: Path, steps: int, checkpoint_every: int = 10_000) -> None:
    """Train until the run in `out` has taken `steps` in all, going on from its checkpoint if it has one.

    It saves after each `checkpoint_every` steps, or each minute if that comes sooner.
    """
    checks.integer("steps", steps, 1)
    options = with_default_split(settings.env, "train", recorded_too=True)
    with OutputFolder(out, "rl train", [runs.CHECKPOINT, CURVE]) as folder:
        folder.resume(settings.portable().as_json(), input_files(options), manifest=runs.SETTINGS)
        with closing(make_sb3_env(settings.env_id, settings.num_envs, **options)) as envs:
            (device,) = envs.get_attr("device", indices=0)
            model = runs.build_model(settings, _ScaledReward(envs), device, training=True)
            curve = []
            if folder.has(out / runs.CHECKPOINT):
                curve = runs.load_checkpoint(model, out / runs.CHECKPOINT)
                _write_curve(out, curve)  # the last run may have been stopped between the two files
            if model.num_timesteps < steps:
                model.set_random_seed((settings.seed + model.num_timesteps) % 2**32)  # so that new scenarios come
                _learn(model, curve, out, steps, checkpoint_every)
