"""`dreamland rl train`."""

import csv
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from dreamland.agents import runs
from dreamland.agents.runs import RunSettings
from dreamland.core import checks
from dreamland.core.outputs import CHECKPOINT_SECONDS, atomic
from dreamland.envs.sb3 import make_sb3_env

checks.require("tensorboard", "rl")
from stable_baselines3 import SAC  # noqa: E402
from stable_baselines3.common.callbacks import BaseCallback  # noqa: E402
from stable_baselines3.common.logger import configure  # noqa: E402
from stable_baselines3.common.vec_env import VecEnvWrapper  # noqa: E402

_REWARD_SCALE = 0.1  # brings returns near 1, so that the value's loss does not swamp the shared CNN
_CURVE_COLUMNS = ("steps", "return", "length", "route_completion", "success")


class _ScaledReward(VecEnvWrapper):
    def reset(self) -> Any:
        return self.venv.reset()

    def step_wait(self) -> Any:
        observation, reward, done, infos = self.venv.step_wait()
        return observation, reward * _REWARD_SCALE, done, infos


class _Progress(BaseCallback):
    """Notes each episode, moves the bar, and saves between updates."""

    def __init__(self, out: Path, bar: tqdm, curve: list[list[float]], every: int) -> None:
        super().__init__()
        self._out, self._bar, self._curve, self._every, self._saved = out, bar, curve, every, bar.n
        self._due = time.monotonic() + CHECKPOINT_SECONDS

    def _on_step(self) -> bool:
        for info in self.locals["infos"]:
            if "episode" in info:
                row = (
                    self.num_timesteps,
                    info["episode"]["r"],
                    info["episode"]["l"],
                    info["route_completion"],
                    info["is_success"],
                )
                self._curve.append([float(value) for value in row])
                recent = np.mean(self._curve[-50:], axis=0)
                self.logger.record("rollout/route_completion", recent[3])
                self._bar.set_postfix({"return": recent[1], "completion": recent[3]}, refresh=False)
        self._bar.update(min(self.num_timesteps, self._bar.total) - self._bar.n)
        return True

    def _on_rollout_start(self) -> None:
        if self.model.num_timesteps - self._saved >= self._every or time.monotonic() >= self._due:
            self.save()

    def save(self) -> None:
        self._saved, self._due = self.model.num_timesteps, time.monotonic() + CHECKPOINT_SECONDS
        runs.save_checkpoint(self.model, self._out / runs.CHECKPOINT, self._curve)  # type: ignore[arg-type]
        with atomic(self._out / "episodes.csv") as scratch, scratch.open("w", newline="") as file:
            csv.writer(file).writerows([_CURVE_COLUMNS, *self._curve])


def train(settings: RunSettings, out: Path, steps: int, checkpoint_every: int = 10_000) -> None:
    """Train until the run in `out` has taken `steps` in all, going on from its checkpoint if it has one."""
    checks.integer("steps", steps, 1)
    stored = replace(settings, env={key: value for key, value in settings.env.items() if key not in runs.LOCAL_OPTIONS})
    resuming = (out / runs.CHECKPOINT).exists()
    if resuming and (earlier := RunSettings.load(out).as_json()) != stored.as_json():
        raise ValueError(f"{out} holds a run with other settings: {earlier}. Use those, or a new --out.")
    options = {**({} if "start_seed" in settings.env else {"split": "train"}), **settings.env}
    with closing(make_sb3_env(settings.env_id, settings.num_envs, **options)) as envs:
        model = runs.build_model(settings, _ScaledReward(envs), envs.get_attr("device")[0], training=True)
        curve = runs.load_checkpoint(model, out / runs.CHECKPOINT) if resuming else []
        stored.save(out)
        model.set_random_seed((settings.seed + model.num_timesteps) % 2**32)  # a resumed run meets new scenarios
        if isinstance(model, SAC):
            model.learning_starts = model.num_timesteps + runs.SAC_WARM_UP  # the replay buffer is not saved
        model.set_logger(configure(str(out / "tensorboard"), ["tensorboard"]))
        with (
            closing(model.logger),
            tqdm(
                desc="Training", total=steps, initial=min(model.num_timesteps, steps), unit="step", mininterval=2
            ) as bar,
        ):
            if model.num_timesteps < steps:
                progress = _Progress(out, bar, curve, checkpoint_every)
                model.learn(steps - model.num_timesteps, progress, reset_num_timesteps=False)
                progress.save()
