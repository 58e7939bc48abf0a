"""Many envs at once: the workers step in parallel, and one call of the renderer serves them all."""

import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from dreamland.core import checks
from dreamland.core.errors import SimulatorError
from dreamland.envs.options import Options
from dreamland.envs.sensors import Capture, Sensors, Snapshot
from dreamland.envs.session import Run, Session, checked_action, normal_seed
from dreamland.renderers.devices import cpu_count
from dreamland.renderers.scenery.prompts import parse_prompt
from dreamland.simulators.protocol import Simulator
from dreamland.world.layers import Array, Layers, to_numpy

MAX_ENVS = 1024


def _start_simulators(options: Options, count: int, stepping: int) -> list[Simulator]:
    simulators: list[Simulator] = [options.start_simulator(stepping)]  # alone, so that a bad setting fails at once
    with ThreadPoolExecutor(cpu_count()) as pool:
        return simulators + list(pool.map(lambda _: options.start_simulator(stepping), range(count - 1)))


def _survives(session: Session, method: Callable[..., Any], *arguments: Any) -> bool:
    """A simulator that fails truncates its own episode, and no other."""
    try:
        method(*arguments)
    except SimulatorError as error:
        warnings.warn(f"An episode was truncated. {error}", RuntimeWarning, stacklevel=3)
        session.run.cut_short(error)
        return False
    return True


def _batched(infos: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Gymnasium's layout: an array for each key, and a mask under `_key` of the envs that have it."""
    batch = {}
    for key in dict.fromkeys(key for info in infos for key in info):
        present = np.array([key in info for info in infos])
        values = [info[key] for info in infos if key in info]
        batch[key] = np.array(values, object if isinstance(values[0], str) else None)
        if len(values) < len(infos):
            batch[key] = np.full(len(infos), None if batch[key].dtype == object else 0, batch[key].dtype)
            batch[key][present] = values
        batch[f"_{key}"] = present
    return batch


class BatchEnv(VectorEnv):
    """`SingleEnv` in a batch. Env i of `reset(seed=s)` is the single env of `reset(seed=s + i)`.

    Args:
        num_envs: how many.
        autoreset_mode: any of Gymnasium's three.
        prefetch: give each env a second worker, which builds its next episode while this one runs, where that is slow.
        output: "numpy", or "torch" for tensors on the renderer's device.
        max_episode_steps: Gymnasium's name for `horizon`.
        keywords: the single env's options.
    """

    options_type: type[Options]
    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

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
        modes = [mode.value for mode in AutoresetMode]
        self._mode = AutoresetMode(
            checks.choice("autoreset_mode", getattr(autoreset_mode, "value", autoreset_mode), modes)
        )
        self._torch = (
            checks.require("torch", "rl") if checks.choice("output", output, ("numpy", "torch")) == "torch" else None
        )
        if max_episode_steps is not None:
            keywords["horizon"] = min(max_episode_steps, keywords.get("horizon") or max_episode_steps)
        options = self.options_type.parse(keywords)
        self.render_mode, self.prompt = options.render_mode, options.prompt
        self._sensors = Sensors(options)
        self.device = self._sensors.renderer.device
        simulators = _start_simulators(
            options, self.num_envs * (2 if prefetch and options.slow_resets else 1), self.num_envs
        )
        self.sessions = [Session(options, *simulators[number :: self.num_envs]) for number in range(self.num_envs)]
        self.single_action_space = simulators[0].action_space
        self.single_observation_space = self._sensors.space(simulators[0])
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.metadata = {
            **self.metadata,
            "autoreset_mode": self._mode,
            "render_fps": max(round(1 / simulators[0].dt), 1),
        }
        self._rngs = [seeding.np_random()[0] for _ in self.sessions]
        self._ended = np.zeros(self.num_envs, bool)

    def reset(self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None) -> tuple:  # type: ignore[override]
        """`options` may hold `reset_mask`, and a list in place of any value gives each env its own."""
        options = dict(options or {})
        mask = np.asarray(options.pop("reset_mask", np.ones(self.num_envs, bool)))
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise ValueError(f"reset_mask must be a boolean array of shape ({self.num_envs},).")
        if isinstance(seed, int | np.integer):
            super().reset(seed=normal_seed(seed))
            seed = [int(seed) + number for number in range(self.num_envs)]
        seeds = [normal_seed(value) for value in self._each("seed", seed)]
        columns = {name: self._each(name, value) for name, value in options.items()}
        for prompt in columns.get("prompt", ()):
            parse_prompt(prompt)
        for number in np.flatnonzero(mask):
            if seeds[number] is not None:
                self._rngs[number] = seeding.np_random(seeds[number])[0]
        self._reset(mask, columns)
        infos = [session.run.frame.info if chosen else {} for session, chosen in zip(self.sessions, mask, strict=True)]
        return self._observe([]), _batched(infos)

    def _each(self, name: str, value: Any) -> list:
        if not isinstance(value, list | tuple | range | np.ndarray):
            return [value] * self.num_envs
        if len(value) != self.num_envs:
            raise ValueError(f"{name} must be one value or a list of {self.num_envs}, not of {len(value)}.")
        return list(value)

    def _reset(self, mask: np.ndarray, columns: dict[str, list]) -> None:
        def reset(number: int) -> None:
            self.sessions[number].reset(self._rngs[number], {name: column[number] for name, column in columns.items()})
            self._ended[number] = False

        if mask.any():
            with ThreadPoolExecutor(cpu_count()) as pool:
                list(pool.map(reset, np.flatnonzero(mask)))

    def step(self, actions: Any) -> tuple:
        if not hasattr(actions, "__len__") or len(actions) != self.num_envs:
            raise ValueError(f"There must be one action for each of the {self.num_envs} envs, not {actions!r}.")
        actions = to_numpy(actions.detach()) if hasattr(actions, "detach") else actions
        checked = [checked_action(action, self.single_action_space) for action in actions]
        if self._mode == AutoresetMode.DISABLED and self._ended.any():
            raise ValueError(
                f"Envs {np.flatnonzero(self._ended)} have ended. Reset them with options={{'reset_mask': ...}}."
            )
        restarting = self._ended.copy()
        moving = [(self.sessions[number], checked[number]) for number in np.flatnonzero(~restarting)]
        begun = [session for session, action in moving if _survives(session, session.begin_step, action)]
        self._reset(restarting, {})
        for session in begun:
            _survives(session, session.finish_step)

        runs = [session.run for session in self.sessions]
        reward, terminated, truncated = (
            np.array(column) for column in zip(*(run.frame[3:6] for run in runs), strict=True)
        )
        self._ended = terminated | truncated
        ended = self._ended.copy() if self._mode == AutoresetMode.SAME_STEP else np.zeros(self.num_envs, bool)
        self._reset(ended, {})
        info = _batched([session.run.frame.info for session in self.sessions])
        observation = self._observe([runs[number] for number in np.flatnonzero(ended)])
        if ended.any():
            info["final_obs"], info["_final_obs"], info["_final_info"] = (
                np.full(self.num_envs, None),
                ended,
                ended.copy(),
            )
            info["final_obs"][ended] = self._finals
            info["final_info"] = _batched(
                [run.frame.info if done else {} for run, done in zip(runs, ended, strict=True)]
            )
        return observation, self.export(reward), self.export(terminated), self.export(truncated), info

    def _observe(self, finished: list[Run]) -> dict[str, Array]:
        """Draw the envs and, behind them in the same batch, the last frames of the episodes that `finished`."""
        self._snapshot = Snapshot(self._sensors, [session.run for session in self.sessions] + finished)
        batch = {key: self.export(value) for key, value in self._snapshot.observations().items()}
        self._finals = [{key: value[self.num_envs + n] for key, value in batch.items()} for n in range(len(finished))]
        return {key: value[: self.num_envs] for key, value in batch.items()}

    def export(self, array: Array) -> Array:
        """An array in the form that `output` asked for."""
        return self._torch.as_tensor(array, device=self.device) if self._torch else to_numpy(array)

    def render(self) -> Any:
        return tuple(to_numpy(self.layers.image).copy()) if self.render_mode else None

    def close_extras(self, **_: Any) -> None:
        self._sensors.renderer.close()
        for session in self.sessions:
            session.close()

    @property
    def capture(self) -> Capture:
        self.sessions[0].run  # noqa: B018 (raises before the first reset)
        return self._snapshot.capture

    @property
    def layers(self) -> Layers:
        """Each env's layers in its first camera, with the simulator's shading, on the renderer's device."""
        return self.capture.layers[: self.num_envs]
