"""Times one checkout of Dreamland. It may use only what this release and the earlier ones, from 0.2.0, all have."""

import sys
import time
from pathlib import Path


class Worker:
    def open(self, checkout: str) -> str:
        """Import Dreamland from there, and return its version."""
        sys.path.insert(0, checkout)
        import dreamland

        assert Path(dreamland.__file__).is_relative_to(checkout), dreamland.__file__
        return dreamland.__version__

    def save_streets(self, folder: str) -> None:
        """Save the built-in streets, so that both releases draw the same episodes."""
        from dreamland.bench.drawing import streets

        for number, episode in enumerate(streets()):
            episode.save(Path(folder, f"{number}.npz"))

    def load_streets(self, folder: str, frames: int) -> None:
        """Get ready to draw and to repaint that many frames of each saved street."""
        from dreamland import Episode
        from dreamland.renderers.pipeline import Pipeline
        from dreamland.renderers.replay import Replay, replay

        episodes = [Episode.load(path) for path in sorted(Path(folder).glob("*.npz"))]
        length = min(len(episode.frames) for episode in episodes)
        self._frames = [number * length // frames for number in range(frames)]
        self._replays = [Replay(episode, size=(64, 64), renderer="sim", device="cpu") for episode in episodes]
        self._layers = [
            layers
            for episode in episodes
            for layers, _ in replay(episode, frames=self._frames, size=(144, 256), renderer="sim", device="cpu")
        ]
        self._generator = Pipeline("realtime", device="cpu")

    def draw(self) -> float:
        """The CPU seconds for a frame of 64×64, from an episode's actors to its layers."""
        start = time.process_time()
        drawn = sum(1 for street in self._replays for _ in street.draw(self._frames))
        return (time.process_time() - start) / drawn

    def repaint(self) -> float:
        """The CPU seconds that `realtime` takes for a frame of 256×144, one at a time."""
        start = time.process_time()
        for layers in self._layers:
            self._generator(layers, [""], [0])
        return (time.process_time() - start) / len(self._layers)

    def open_drives(self, scenarios: str) -> list[int]:
        """Make an env of those recorded drives, and return their numbers."""
        import gymnasium

        self._env = gymnasium.make("DreamlandDrive-v0", scenarios=scenarios, device="cpu")
        self._env.reset(seed=0)
        return list(self._env.get_wrapper_attr("scenario_numbers"))

    def reset(self, scenario: int) -> float:
        """The seconds, by the clock, to the first frame of that drive."""
        start = time.perf_counter()
        self._env.reset(seed=0, options={"scenario": scenario})
        return time.perf_counter() - start
