"""The options that every env takes, checked once for the single and the vector form."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Self

from dreamland.core import checks
from dreamland.core.outputs import PathLike
from dreamland.envs.scenarios import Scenarios
from dreamland.renderers.scenery.prompts import parse_prompt
from dreamland.renderers.scenery.stage import BACKGROUNDS
from dreamland.simulators.protocol import Simulator
from dreamland.world.camera import Mount
from dreamland.world.layers import CHANNELS

ALL_CHANNELS = (*CHANNELS, "top_down", "lidar", "state")
WRAPPER_OPTIONS = ("renderer", "cache", "editor", "preserve")


@dataclass
class Options:
    """docs/drive.md describes each. `settings` holds any others, which are the simulator's."""

    prompt: str = ""
    size: tuple[int, int] = (144, 256)
    channels: Sequence[str] = ("image",)
    cameras: str | Mount | Mapping[str, Any] = "front"
    background: str = "procedural"
    state: str = "full"
    split: str | None = None
    start_seed: int | None = None
    num_scenarios: int | None = None
    record: PathLike | None = None
    device: str = "auto"
    render_mode: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)

    slow_resets: ClassVar[bool] = True
    reset_options: ClassVar[tuple[str, ...]] = ()  # that go to the simulator

    @classmethod
    def names(cls) -> list[str]:
        return [entry.name for entry in fields(cls) if entry.name != "settings"]

    @classmethod
    def parse(cls, keywords: Mapping[str, Any]) -> Self:
        own = {name: value for name, value in keywords.items() if name in cls.names()}
        return cls(**own, settings={name: value for name, value in keywords.items() if name not in own})

    def __post_init__(self) -> None:
        channels = self.channels if isinstance(self.channels, list | tuple | set | frozenset) else [self.channels]
        self.channels = [checks.choice("channel", channel, ALL_CHANNELS) for channel in channels]
        checks.choice("background", self.background, BACKGROUNDS)
        checks.choice("state", self.state, ("full", "motion"))
        if self.render_mode is not None:
            checks.choice("render_mode", self.render_mode, ("rgb_array",))
        parse_prompt(self.prompt)
        self.pool = Scenarios(self.recordings(), self.split, self.start_seed, self.num_scenarios)

    def recordings(self) -> PathLike | None:
        """Where the scenarios are, unless they are procedural."""
        return None

    def start_simulator(self, stepping: int = 1) -> Simulator:
        """`stepping` is how many simulators will step at once."""
        raise NotImplementedError

    def explained(self, error: ValueError, simulator: str) -> ValueError:
        """A worker's refusal of an unknown option, with Dreamland's own options added."""
        if not str(error).startswith("Unknown option"):
            return error
        names = (*WRAPPER_OPTIONS, *self.names())
        head, tail = str(error).split(f" {simulator}'s", 1)
        hint = checks.suggestion(head.split("'")[1], names) if "Did you mean" not in head else ""
        return ValueError(f"{head}{hint} Dreamland's options: {', '.join(names)}. {simulator}'s{tail}")
