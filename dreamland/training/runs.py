"""What every trainer shares: accelerate's processes, checkpoints that run no code, progress and resuming."""

import time
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from tqdm import tqdm

from dreamland.core.outputs import CHECKPOINT_SECONDS, atomic
from dreamland.renderers.devices import resolve_device

CHECKPOINT_VERSION = 1


class Run:
    """One training run, in one process or in each of those that `accelerate launch` starts.

    Attributes:
        parts: whatever has a `state_dict` that the checkpoint must hold, by name.
    """

    def __init__(self, recipe: Any, device: str) -> None:
        device = resolve_device(device)
        self.accelerator = Accelerator(cpu=device == "cpu")
        self.device = str(self.accelerator.device) if self.accelerator.num_processes > 1 and device != "cpu" else device
        self.recipe, self.step = recipe, 0
        self.parts: dict[str, Any] = {}
        torch.manual_seed(recipe.seed)  # every process starts from the same weights

    def rng(self) -> np.random.Generator:
        """Seed this step in this process, torch included, so that a resumed run repeats."""
        rng = np.random.default_rng([self.recipe.seed, self.step, self.accelerator.process_index])
        torch.manual_seed(int(rng.integers(2**31)))
        return rng

    def descend(self, optimiser: torch.optim.Optimizer, learning_rate: float) -> None:
        """Average the gradients over the processes, clip them, step, and clear them."""
        (group,) = optimiser.param_groups
        for parameter in group["params"]:
            if parameter.grad is not None and self.accelerator.num_processes > 1:
                parameter.grad = self.accelerator.reduce(parameter.grad.contiguous(), "mean")
        if not torch.nn.utils.clip_grad_norm_(group["params"], 1.0).isfinite():
            raise ValueError(f"Training diverged at step {self.step}. Lower the learning rate, with a new --out.")
        group["lr"] = learning_rate
        optimiser.step()
        optimiser.zero_grad()

    def resume(self, out: Path) -> None:
        path = out / "checkpoint.pt"
        if not path.exists():
            return
        try:
            state = dict(torch.load(path, "cpu", weights_only=True))
        except Exception as error:  # a damaged file can raise almost anything
            raise ValueError(f"{path} is damaged, or is not a checkpoint ({type(error).__name__}).") from error
        if state.get("version") != CHECKPOINT_VERSION or state.get("recipe") != asdict(self.recipe):
            raise ValueError(
                f"{path} is from a run with other settings: {state.get('recipe')}. Use those, or a new --out."
            )
        for name, part in self.parts.items():
            part.load_state_dict(state[name])
        self.step = state["step"]

    def _save(self, out: Path) -> None:
        state = {name: part.state_dict() for name, part in self.parts.items()}
        with atomic(out / "checkpoint.pt") as scratch:
            torch.save(
                {"version": CHECKPOINT_VERSION, "recipe": asdict(self.recipe), "step": self.step, **state}, scratch
            )

    def fit(self, out: Path, advance: Callable[[], Mapping[str, float]], publish: Callable[[], None]) -> None:
        """Call `advance` for each step that is left. Each minute, and at the end, `publish` and save a checkpoint."""
        saved, is_main = time.monotonic(), self.accelerator.is_main_process
        with tqdm(
            desc="Training", total=self.recipe.steps, initial=self.step, mininterval=2, disable=not is_main
        ) as bar:
            while self.step < self.recipe.steps:
                bar.set_postfix(advance(), refresh=False)
                bar.update()
                self.step += 1
                if is_main and self.step < self.recipe.steps and time.monotonic() - saved > CHECKPOINT_SECONDS:
                    self._save(out)
                    publish()
                    saved = time.monotonic()
        if is_main:
            self._save(out)
            publish()
        self.accelerator.wait_for_everyone()
