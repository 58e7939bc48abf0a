"""What the single and the vector env share."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import ClassVar

from dreamland.envs.batch import Batch
from dreamland.envs.options import Options
from dreamland.envs.signatures import with_options
from dreamland.renderers.devices import resolve_device
from dreamland.simulators.protocol import Simulator

METADATA = {"render_modes": ["rgb_array"], "render_fps": 10}


class BatchOwner:
    """An env that is a `Batch` in Gymnasium's clothes. A subclass names its task by `options_type`.

    It pickles as its keywords and its standing options, so a copy starts with no episode.
    """

    options_type: ClassVar[type[Options]]
    batch: Batch
    _keywords: Mapping[str, object]  # that it was made with

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "options_type" in vars(cls):
            cls.__init__ = with_options(cls.__init__, cls.options_type)  # type: ignore[method-assign]

    @property
    def options(self) -> Options:
        return self.batch.options

    @property
    def simulator(self) -> Simulator:
        return self.batch.simulator

    @property
    def scenario_numbers(self) -> Sequence[int]:
        """Those that seeds draw from."""
        return self.options.pool.drivable

    @cached_property
    def device(self) -> str:
        """Where torch work belongs: "cpu" or "cuda:N". Asking may start CUDA."""
        return resolve_device(self.options.device)

    def _frames_per_second(self) -> int:
        return max(round(1 / self.simulator.spec.dt), 1)

    def __reduce__(self) -> tuple:
        state = {"spec": getattr(self, "spec", None), "standing_options": self.batch.episodes.standing_options}
        return partial(type(self), **self._keywords), (), state

    def __setstate__(self, state: dict) -> None:
        self.spec = state["spec"]
        self.batch.episodes.standing_options = state["standing_options"]
