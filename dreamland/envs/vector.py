"""Many envs of any task, behind Gymnasium's vector interface."""

import warnings
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from dreamland.core import checks
from dreamland.envs.base import METADATA, BatchOwner
from dreamland.envs.batch import Batch, Observations, Step, normal_seed
from dreamland.envs.member import Member, StandingOption
from dreamland.world.layers import Array, Layers, to_numpy

MAX_ENVS = 4096
VectorInfo = dict[str, Any]  # arrays, and dicts of them


def _vector_info(info: np.ndarray, scenarios: np.ndarray, present: np.ndarray) -> VectorInfo:
    """Gymnasium's layout: an array for each key, and under `_key` a mask of the envs that are `present`."""
    columns = {key: info[key].copy() for key in info.dtype.names or ()}
    columns["scenario"] = scenarios.copy()
    if not present.all():
        for column in columns.values():
            column[~present] = None if column.dtype == object else 0
    masks = np.tile(present, (len(columns), 1))
    return columns | {f"_{key}": mask for key, mask in zip(columns, masks, strict=True)}


class BatchEnv(BatchOwner, VectorEnv):
    """The single env in a batch. Env i of `reset(seed=s)` is the single env of `reset(seed=s + i)`.

    Args:
        num_envs: how many.
        autoreset_mode: any of Gymnasium's three.
        prefetch: give each env a second worker, which builds its next episode while this one runs, where that is slow.
        output: "numpy", or "torch" for tensors on `device`.
        max_episode_steps: Gymnasium's name for `horizon`.

    The other keywords are the single env's.
    """

    metadata = METADATA
    member_type: ClassVar[type[Member]] = Member

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        prefetch: bool = True,
        output: str = "numpy",
        max_episode_steps: int | None = None,
        **keywords: Any,
    ) -> None:
        self.num_envs = checks.integer("num_envs", num_envs, 1, MAX_ENVS)
        mode_name = autoreset_mode.value if isinstance(autoreset_mode, AutoresetMode) else autoreset_mode
        self.autoreset_mode = AutoresetMode(
            checks.choice("autoreset_mode", mode_name, [mode.value for mode in AutoresetMode])
        )
        wants_tensors = checks.choice("output", output, ("numpy", "torch")) == "torch"
        self._torch = checks.require("torch", "rl") if wants_tensors else None
        if max_episode_steps is not None:
            keywords["horizon"] = shorter_horizon(keywords.get("horizon"), max_episode_steps)
        own = {"num_envs": num_envs, "autoreset_mode": autoreset_mode, "prefetch": prefetch, "output": output}
        self._keywords = own | keywords
        options = self.options_type.parse(keywords)
        self.batch = Batch(options, self.num_envs, autoreset=self.autoreset_mode, prefetch=prefetch, keeps_frames=False)
        self.members = [self.member_type(self.batch, number) for number in range(self.num_envs)]
        self.render_mode = options.render_mode
        self.single_action_space = self.simulator.spec.actions.space()
        self.single_observation_space = self.batch.sensors.space(self.simulator.spec)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.metadata = METADATA | {"autoreset_mode": self.autoreset_mode, "render_fps": self._frames_per_second()}

    def reset(  # type: ignore[override]
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, object] | None = None
    ) -> tuple[Observations | Array, VectorInfo]:
        """`options` may hold `reset_mask`. A list in place of the seed or of an option gives each env its own."""
        options = dict(options or {})
        mask = np.asarray(options.pop("reset_mask", np.ones(self.num_envs, bool)))
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise ValueError(f"reset_mask must be a boolean array of shape ({self.num_envs},).")
        envs = mask.nonzero()[0].tolist()
        columns = {name: self._for_each_env(name, value) for name, value in options.items()}
        given = [{name: column[env] for name, column in columns.items()} for env in envs]
        for own in given:
            self.batch.episodes.check_options(own)
        if isinstance(seed, int | np.integer):
            super().reset(seed=normal_seed(seed))
            seed = range(int(seed), int(seed) + self.num_envs)
        seeds = [normal_seed(value) for value in self._for_each_env("seed", seed)]
        for env in envs:
            if seeds[env] is not None:
                self.batch.episodes.rngs[env], _ = seeding.np_random(seeds[env])
        step = self.batch.reset(envs, given)
        info = _vector_info(step.outcomes.info, self.batch.episodes.scenarios, mask)
        return self._rows(self._exported(step), slice(None)), info

    def _for_each_env(self, name: str, value: object) -> list:
        if not isinstance(value, list | tuple | range | np.ndarray):
            return [value] * self.num_envs
        if len(value) != self.num_envs:
            raise ValueError(f"{name} must be one value or a list of {self.num_envs}, not of {len(value)}.")
        return list(value)

    def step(self, actions: object) -> tuple[Observations | Array, Array, Array, Array, VectorInfo]:
        checked = self.simulator.spec.actions.checked(actions, batch=(self.num_envs,))
        if self.autoreset_mode == AutoresetMode.DISABLED and self.batch.ended.any():
            ended = np.flatnonzero(self.batch.ended)
            raise ValueError(f"Envs {ended} have ended. Reset them with options={{'reset_mask': ...}}.")
        step = self.batch.step(checked)
        observations = self._exported(step)
        outcomes = step.outcomes
        info = _vector_info(outcomes.info, self.batch.episodes.scenarios, np.ones(self.num_envs, bool))
        if step.endings is not None:
            ended = outcomes.terminated | outcomes.truncated
            info["final_info"] = _vector_info(step.endings.info, step.endings.scenarios, ended)
            info["_final_info"] = ended
            info["final_obs"] = np.full(self.num_envs, None)
            info["_final_obs"] = ended.copy()
            for row, env in enumerate(step.endings.envs, start=self.num_envs):
                info["final_obs"][env] = self._rows(observations, row)
        if step.failures:
            self._report_failures(step, info.get("final_info", info))
        return (
            self._rows(observations, slice(self.num_envs)),
            self.export(outcomes.reward),
            self.export(outcomes.terminated),
            self.export(outcomes.truncated),
            info,
        )

    def _report_failures(self, step: Step, info: VectorInfo) -> None:
        info["simulator_error"] = np.full(self.num_envs, None)
        info["_simulator_error"] = np.zeros(self.num_envs, bool)
        for env, error in step.failures.items():
            warnings.warn(f"An episode was truncated. {error}", RuntimeWarning, stacklevel=3)
            info["simulator_error"][env] = str(error)
            info["_simulator_error"][env] = True

    def _exported(self, step: Step) -> Observations:
        return {key: self.export(batch) for key, batch in step.observations.items()}

    def _rows(self, observations: Observations, rows: int | slice) -> Observations | Array:
        if self.options.image_only:
            return observations["image"][rows]
        return {key: batch[rows] for key, batch in observations.items()}

    def export(self, array: Array) -> Array:
        """An array in the form that `output` asked for."""
        return self._torch.as_tensor(array, device=self.device) if self._torch else to_numpy(array)

    def render(self) -> tuple[np.ndarray, ...] | None:  # type: ignore[override]
        return tuple(to_numpy(self.layers.image).copy()) if self.render_mode else None

    def close_extras(self, **_: object) -> None:
        self.batch.close()

    @property
    def layers(self) -> Layers:
        """Each env's layers in its first camera, with the simulator's shading, on the renderer's device."""
        return self.batch.capture.layers[: self.num_envs]

    def get_attr(self, name: str) -> tuple:
        """For each env, the attribute that a single env has under this name."""
        if hasattr(self.member_type, name):
            return tuple(getattr(member, name) for member in self.members)
        if name in ("action_space", "observation_space"):
            name = f"single_{name}"
        return (getattr(self, name),) * self.num_envs

    def set_attr(self, name: str, values: object) -> None:
        """Set `prompt` or another standing option, to one value or to a list with one for each env."""
        checks.choice("attribute to set", name, self._standing_options())
        each = self._for_each_env(name, values)
        for value in each:
            self.options.check_reset_options({name: value})  # so that a bad one changes no env
        for member, value in zip(self.members, each, strict=True):
            setattr(member, name, value)

    def call(self, name: str, *arguments: object, **keywords: object) -> tuple:
        """For each env, its attribute of this name, or the result of its method."""
        if name in ("reset", "step", "close"):
            raise ValueError(f"Call {name}() on the vector env itself.")
        if name == "render":
            return self.render() or (None,) * self.num_envs
        return tuple(value(*arguments, **keywords) if callable(value) else value for value in self.get_attr(name))

    @classmethod
    def _standing_options(cls) -> list[str]:
        names = cls.options_type.reset_options
        return [name for name in names if isinstance(getattr(cls.member_type, name, None), StandingOption)]

    def __setattr__(self, name: str, value: object) -> None:
        if name in self._standing_options():
            self.set_attr(name, value)
        else:
            super().__setattr__(name, value)

    @property
    def prompt(self) -> str | tuple[str, ...]:
        """The one that all envs' next episodes have, or else each env's."""
        prompts = self.get_attr("prompt")
        return prompts[0] if len(set(prompts)) == 1 else prompts


def shorter_horizon(horizon: int | None, max_episode_steps: int) -> int | None:
    """The horizon of an env that was also given Gymnasium's limit, for which -1 means none."""
    if max_episode_steps == -1:
        return horizon
    limit = checks.integer("max_episode_steps", max_episode_steps, 1)
    return limit if horizon is None else min(checks.integer("horizon", horizon, 1), limit)
