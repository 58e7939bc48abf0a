"""One env of any task, as a batch of one."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode

from dreamland.envs.base import METADATA, BatchOwner
from dreamland.envs.batch import Batch, Step, normal_seed
from dreamland.envs.member import Member
from dreamland.simulators.adapter import InfoValue
from dreamland.world.layers import to_numpy

Observation = dict[str, np.ndarray] | np.ndarray
Info = dict[str, InfoValue]


class SingleEnv(Member, BatchOwner, gymnasium.Env[Any, Any]):
    """What every Dreamland env has. Each env's own docstring specifies its task.

    The images of these classes have the simulator's own shading. `gym.make` puts the env inside `DreamObservation`,
    which re-renders them.

    ## Observation

    It is a dict of `state`, which each env defines, and the chosen `channels`:

    - `image`: uint8 (H, W, 3), RGB.
    - `depth`: float32 (H, W), in metres along the optical axis, from 0.1. It is 1,000 on the sky.
    - `semantic`: uint8 (H, W), of `dreamland.SemanticClass`.
    - `instance`: int32 (H, W), each pixel's `Actor.id`, which holds through an episode, or 0 for none.
    - `top_down`: uint8 (H, W, 3), a shaded view from above, 60 m from top to bottom, with the ego facing up. The
      driving envs show the route in it as a magenta line 1 m wide, which passes under road users.
    - `bev`: uint8 (192, 192), a bird's-eye map of classes.
    - `boxes`: float32 (100, 21), the 2D and 3D box of each actor in view.
    - `flow`: float32 (H, W, 2), the optical flow to the frame before, in pixels.
    - `lidar`: float32 (rays,), from 0 to 1, as each env defines it.

    ## Info

    Resets and steps have the same keys. These are in every env:

    - `scenario`: the episode's map, route or trip.
    - `is_success`, `arrive_dest`: whether the episode has succeeded, and whether the ego has arrived at all.
    - `route_completion`: the share of the route that is done. Only `DreamlandCityDrive-v0` keeps it within 0 and 1. A
      robot's, for example, is negative while it is farther from its goal than it began.
    - `crash`, `cost`: whether the ego touches something in this step, and the step's cost for safe RL.
    - `reward_*`: each term of the reward. They sum to it.

    ## Start

    Any integer seed starts a stream of scenarios and looks, and each `reset()` without a seed takes the next. The same
    seed and actions repeat bit for bit on one machine and device, whatever ran before. A reset's `options` may give the
    `scenario` and the `prompt` of that episode. Setting `env.unwrapped.prompt` holds from the next reset on.

    ## Options

    - `renderer="realtime"`, `cache`, `editor`, `preserve`: those of `DreamObservation`.
    - `prompt=""`: the time, weather, season and place, as free text.
    - `size=(144, 256)`: a frame's height and width, each from 16 to 4,096.
    - `channels=("image",)`: with no pixel channel, nothing is drawn.
    - `image_only=False`: True makes the observation the bare image, a `Box`.
    - `cameras="front"`: or "chase", "surround", "dashcam", one `dreamland.Mount`, or a dict of up to 16.
    - `bev_size=(192, 192)`, `bev_resolution=0.25`: the bird's-eye map's height and width, and its metres a pixel.
    - `background="procedural"`: "none" gives the bare simulator, with no buildings or plants added.
    - `state="full"`: "motion" keeps only the ego's own motion, so that the route must be read from other channels.
    - `horizon=1000`: the steps after which an episode is truncated, or None for never. The city envs raise it.
    - `split=None`: "train" or "test", which share no scenario.
    - `start_seed=None`, `num_scenarios=None`: a range of scenarios. Alone, the second takes the first of the split.
    - `record=None`: a folder that gets a file for each episode, or True to keep its log in memory.
    - `action_noise=0.0`: the standard deviation of noise on the steering, or a pair that adds the throttle's.
    - `device="auto"`: or "cpu", "cuda" or "cuda:N".
    - `render_mode=None`: "rgb_array" gives the first camera's image.
    """

    metadata = METADATA

    def __init__(self, **keywords: object) -> None:
        options = self.options_type.parse(keywords)
        batch = Batch(options, 1, autoreset=AutoresetMode.DISABLED, prefetch=False, keeps_frames=True)
        super().__init__(batch, number=0)
        batch.episodes.rngs[0] = self.np_random  # so that a state that is set before any reset keeps its stream
        self._keywords = keywords
        self.render_mode = options.render_mode
        self.action_space = self.simulator.spec.actions.space()
        self.observation_space = batch.sensors.space(self.simulator.spec)
        self.metadata = METADATA | {"render_fps": self._frames_per_second()}

    def reset(self, *, seed: int | None = None, options: dict[str, object] | None = None) -> tuple[Observation, Info]:
        self.batch.episodes.check_options(options or {})
        super().reset(seed=normal_seed(seed))
        self.batch.episodes.rngs[0] = self.np_random
        step = self.batch.reset([0], [options or {}])
        return self._observation(step), self._info(step.outcomes.info)

    def step(self, action: object) -> tuple[Observation, float, bool, bool, Info]:
        step = self.batch.step(self.simulator.spec.actions.checked(action, batch=())[None])
        if step.failures:
            raise step.failures[0]
        outcomes = step.outcomes
        return (
            self._observation(step),
            outcomes.reward.item(),
            outcomes.terminated.item(),
            outcomes.truncated.item(),
            self._info(outcomes.info),
        )

    def _observation(self, step: Step) -> Observation:
        if self.options.image_only:
            return to_numpy(step.observations["image"][0])
        return {key: to_numpy(batch[0]) for key, batch in step.observations.items()}

    def _info(self, batch: np.ndarray) -> Info:
        info = dict(zip(self.simulator.spec.info, batch.item(), strict=True))
        info["scenario"] = self.batch.episodes.scenarios.item()
        return info

    @property
    def info(self) -> Info:
        """Of the last reset or step."""
        self.batch.episodes.check_under_way()
        return self._info(self.simulator.outcomes().info)

    def render(self) -> np.ndarray | None:  # type: ignore[override]
        return self.layers.image.copy() if self.render_mode else None

    def close(self) -> None:
        self.batch.close()
