"""A training run's folder: its settings, its model, and a checkpoint that holds only tensors and numbers."""

import json
import pickle
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from dreamland.core import checks
from dreamland.core.outputs import atomic, write_json
from dreamland.envs import env_ids

checks.require("stable_baselines3", "rl")
import torch  # noqa: E402
from stable_baselines3 import PPO, SAC  # noqa: E402

from dreamland.agents.extractor import DreamlandExtractor  # noqa: E402

FORMAT, VERSION = "dreamland-rl-run", 1
SETTINGS, CHECKPOINT = "run.json", "checkpoint.pt"
BUFFER_BYTES = 2 * 2**30  # SAC's replay buffer, and PPO's rollouts, stay within this
SAC_WARM_UP = 1000  # steps of random actions before the first update
_ROLLOUT = 2048  # steps over all envs


@dataclass(frozen=True)
class RunSettings:
    algorithm: str = "ppo"
    env: dict[str, Any] = field(default_factory=dict)  # options of `gym.make`
    num_envs: int = 4
    seed: int = 0
    env_id: str = "DreamlandDrive-v0"

    def __post_init__(self) -> None:
        checks.choice("algorithm", self.algorithm, ("ppo", "sac"))
        checks.choice("env id", self.env_id, env_ids())

    def as_json(self) -> dict[str, Any]:
        return json.loads(json.dumps({"format": FORMAT, "version": VERSION, **asdict(self)}))

    def save(self, folder: Path) -> None:
        write_json(folder / SETTINGS, self.as_json())

    @classmethod
    def load(cls, folder: Path) -> "RunSettings":
        path = folder / SETTINGS
        if not path.is_file():
            raise FileNotFoundError(f"{folder} is not a folder from `dreamland rl train`: it has no {SETTINGS}.")
        try:
            stored = json.loads(path.read_bytes())
            if (stored.pop("format"), stored.pop("version")) != (FORMAT, VERSION):
                raise ValueError(f"this release reads version {VERSION} of {FORMAT}; upgrade Dreamland")
            # A file must not choose a program to run or a folder to write in.
            stored["env"] = {key: value for key, value in stored["env"].items() if key not in LOCAL_OPTIONS}
            return cls(**stored)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"Cannot read {path}: {error}") from error


LOCAL_OPTIONS = ("python", "record", "cache", "device")  # which belong to a machine, and are not stored with a run


def build_model(settings: RunSettings, env: Any, device: str, training: bool) -> PPO | SAC:
    step_bytes = sum(int(np.prod(space.shape)) * space.dtype.itemsize for space in env.observation_space.values())
    policy = {"features_extractor_class": DreamlandExtractor, "net_arch": [128]}
    common = {
        "policy": "MultiInputPolicy",
        "env": env,
        "gamma": 0.97,
        "device": device,
        "seed": settings.seed if training else None,
    }
    if settings.algorithm == "sac":
        size = min(BUFFER_BYTES // (2 * step_bytes), 500_000) if training else 1  # it holds each observation twice
        policy |= {"net_arch": [256, 256], "share_features_extractor": True}
        return SAC(**common, buffer_size=size, learning_starts=SAC_WARM_UP, batch_size=128, policy_kwargs=policy)
    # Flattening the rollouts copies them once.
    steps = max(min(_ROLLOUT, BUFFER_BYTES // (2 * step_bytes)) // settings.num_envs, 2)
    policy |= {"log_std_init": -1.2, "activation_fn": torch.nn.ReLU}  # full lock would leave the road in a second
    has_pixels = any(len(space.shape) > 1 for space in env.observation_space.values())
    return PPO(
        **common,
        n_steps=steps,
        batch_size=min(128, steps * getattr(env, "num_envs", 1)),
        n_epochs=4,
        learning_rate=2e-4 if has_pixels else 8e-4,
        policy_kwargs=policy,
    )


def save_checkpoint(model: PPO | SAC, path: Path, curve: list[list[float]]) -> None:
    state = {"parameters": model.get_parameters(), "steps": model.num_timesteps, "curve": curve}
    if isinstance(model, SAC):
        state["log_ent_coef"] = model.log_ent_coef
    with atomic(path) as scratch:
        torch.save(state, scratch)


def load_checkpoint(model: PPO | SAC, path: Path) -> list[list[float]]:
    """Restore a model, and return its learning curve so far."""
    try:
        state = torch.load(path, model.device, weights_only=True)
        model.set_parameters(state["parameters"])
    except (pickle.UnpicklingError, EOFError, KeyError, RuntimeError) as error:
        raise ValueError(f"{path} is damaged, or is not for these observations: {str(error)[:300]}") from error
    model.num_timesteps = state["steps"]
    if isinstance(model, SAC) and model.log_ent_coef is not None:
        model.log_ent_coef.data.copy_(state["log_ent_coef"].data)
    return state["curve"]


def load_policy(folder: str | Path, env: Any, device: str = "auto") -> PPO | SAC:
    """A run's latest model for `env`, whose `predict` gives actions."""
    model = build_model(RunSettings.load(Path(folder)), env, device, training=False)
    load_checkpoint(model, Path(folder) / CHECKPOINT)
    return model
