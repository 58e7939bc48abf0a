"""An RL run's folder: its settings, its model, and a checkpoint that holds only tensors and numbers."""

import json
import math
import pickle
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import gymnasium as gym

from dreamland.core import checks
from dreamland.core.formats import Format, JsonObject
from dreamland.core.outputs import atomic
from dreamland.envs import env_ids
from dreamland.envs.job_options import EnvOptions

checks.require("stable_baselines3", "rl")
import torch  # noqa: E402
from stable_baselines3 import PPO, SAC  # noqa: E402
from stable_baselines3.common.vec_env import VecEnv  # noqa: E402

from dreamland.agents.extractor import DreamlandExtractor  # noqa: E402

FORMAT = Format("dreamland-rl-run", 1, "the settings of `dreamland rl train`")
SETTINGS = "run.json"
CHECKPOINT = "checkpoint.pt"
BUFFER_BYTES = 2 * 2**30  # SAC's replay buffer, and PPO's rollouts, stay within this
SAC_WARM_UP = 1000  # steps of random actions before the first update
_ROLLOUT = 2048  # steps over all envs
_DISCOUNT = 0.97
# These belong to a machine. Besides, a file must not choose a program to run or a folder to write in.
_LOCAL_OPTIONS = ("python", "record", "cache", "device")
Model = PPO | SAC


@dataclass(frozen=True)
class RunSettings:
    """All that a resumed run must share with the first."""

    algorithm: str = "ppo"
    env: EnvOptions = field(default_factory=dict)
    num_envs: int = 4
    seed: int = 0
    env_id: str = "DreamlandDrive-v0"

    def __post_init__(self) -> None:
        checks.choice("algorithm", self.algorithm, ("ppo", "sac"))
        checks.choice("env id", self.env_id, env_ids())

    def portable(self) -> "RunSettings":
        """These settings without the env's options that belong to one machine."""
        return replace(self, env={key: value for key, value in self.env.items() if key not in _LOCAL_OPTIONS})

    def as_json(self) -> JsonObject:
        """What run.json holds."""
        return json.loads(json.dumps(FORMAT.header() | asdict(self)))

    @classmethod
    def load(cls, folder: Path) -> "RunSettings":
        path = folder / SETTINGS
        if not path.is_file():
            raise FileNotFoundError(f"{folder} is not a folder from `dreamland rl train`: it has no {SETTINGS}.")
        stored = FORMAT.read(path)
        try:
            return cls(**{key: value for key, value in stored.items() if key not in FORMAT.header()}).portable()
        except (AttributeError, TypeError, ValueError) as error:
            raise ValueError(f"Cannot read {path}: {error}") from error


class CurvePoint(NamedTuple):
    """One training episode, as a row of episodes.csv."""

    steps: float  # that the run had taken when it ended
    total_reward: float
    length: float
    route_completion: float
    success: float


def build_model(settings: RunSettings, env: gym.Env | VecEnv, device: str, training: bool) -> Model:
    """An untrained model for `env`. Unless it is for `training`, it has no replay buffer and seeds nothing."""
    assert isinstance(env.observation_space, gym.spaces.Dict)
    spaces = [space for space in env.observation_space.values() if isinstance(space, gym.spaces.Box)]
    observation_bytes = sum(math.prod(space.shape) * space.low.itemsize for space in spaces)
    # SAC holds each observation twice, and PPO copies its rollouts once to flatten them.
    most_steps = BUFFER_BYTES // (2 * observation_bytes)
    seed = settings.seed if training else None
    if settings.algorithm == "sac":
        return SAC(
            "MultiInputPolicy",
            env,
            gamma=_DISCOUNT,
            buffer_size=min(most_steps, 500_000) if training else 1,
            learning_starts=SAC_WARM_UP,
            batch_size=128,
            policy_kwargs={
                "features_extractor_class": DreamlandExtractor,
                "share_features_extractor": True,
                "net_arch": [256, 256],
            },
            device=device,
            seed=seed,
        )
    steps_of_each_env = max(min(_ROLLOUT, most_steps) // settings.num_envs, 2)
    num_envs = env.num_envs if isinstance(env, VecEnv) else 1
    has_pixels = any(len(space.shape) > 1 for space in spaces)
    return PPO(
        "MultiInputPolicy",
        env,
        gamma=_DISCOUNT,
        n_steps=steps_of_each_env,
        batch_size=min(128, steps_of_each_env * num_envs),
        n_epochs=4,
        learning_rate=2e-4 if has_pixels else 8e-4,
        policy_kwargs={
            "features_extractor_class": DreamlandExtractor,
            "net_arch": [128],
            "activation_fn": torch.nn.ReLU,
            "log_std_init": -1.2,  # full lock would leave the road in a second
        },
        device=device,
        seed=seed,
    )


def save_checkpoint(model: Model, path: Path, curve: list[CurvePoint]) -> None:
    state = {"parameters": model.get_parameters(), "steps": model.num_timesteps, "curve": list(map(list, curve))}
    if isinstance(model, SAC):
        state["log_ent_coef"] = model.log_ent_coef
    with atomic(path) as scratch, scratch.open("wb") as file:
        torch.save(state, file)


def load_checkpoint(model: Model, path: Path) -> list[CurvePoint]:
    """Restore a model, and return its learning curve so far."""
    try:
        state = torch.load(path, model.device, weights_only=True)
        model.set_parameters(state["parameters"])
    except (pickle.UnpicklingError, EOFError, KeyError, RuntimeError) as error:
        raise ValueError(f"{path} is damaged, or is not for these observations: {str(error)[:300]}") from error
    model.num_timesteps = state["steps"]
    if isinstance(model, SAC) and model.log_ent_coef is not None:
        model.log_ent_coef.data.copy_(state["log_ent_coef"].data)
    return [CurvePoint(*row) for row in state["curve"]]


def load_policy(folder: str | Path, env: gym.Env | VecEnv, device: str = "auto") -> Model:
    """A run's latest model for `env`, whose `predict` gives actions."""
    model = build_model(RunSettings.load(Path(folder)), env, device, training=False)
    load_checkpoint(model, Path(folder) / CHECKPOINT)
    return model
