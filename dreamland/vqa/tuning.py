"""`dreamland vqa train`: a LoRA on a VLM's language model, with the loss on the answer only."""

import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import peft
import torch

from dreamland.core import checks
from dreamland.core.digests import model_files
from dreamland.core.outputs import write_bytes, write_json
from dreamland.datasets.photos import open_photo
from dreamland.training.loop import TrainingLoop, process_count, training_folder
from dreamland.training.schedule import Schedule
from dreamland.vlm.likelihood import token_likelihoods
from dreamland.vlm.local import ADAPTER_RECORD, ADAPTER_VERSION, LocalVlm
from dreamland.vqa.records import Question, by_picture, fingerprint

TARGETS = ("text", "letter")
DEFAULT_TILES = 6  # of InternVL, as in its own recipe
_WARM_UP, _WEIGHT_DECAY, _DROPOUT = 0.03, 0.01, 0.05  # InternVL's
_PEFT_FILES = ("adapter_config.json", "adapter_model.safetensors")
_SMALL_MODEL = 5e8  # weights; up to this, a model needs a higher learning rate than InternVL's


@dataclass(frozen=True)
class Recipe:
    model: str
    epochs: int = 2
    batch: int = 8  # questions about one picture, read in one pass
    accumulate: int = 1  # batches in a step, in each process
    learning_rate: float | None = None
    rank: int = 16
    tiles: int | None = None
    target: str = "text"  # what is taught of the right option
    dtype: str | None = None  # of the frozen weights; by default bfloat16 on a GPU
    seed: int = 0
    steps: int = 0  # these two follow from the questions
    questions: str = ""

    def __post_init__(self) -> None:
        for name in ("epochs", "batch", "accumulate", "rank"):
            checks.integer(name, getattr(self, name), 1)
        checks.integer("seed", self.seed, 0)
        checks.choice("target", self.target, TARGETS)
        if self.learning_rate is not None:
            checks.number("The learning rate", self.learning_rate, 1e-9, 1)


class _Lora:
    """The adapter's weights, as a part of a checkpoint."""

    def __init__(self, model: Any) -> None:
        self._model = model

    def state_dict(self) -> dict[str, torch.Tensor]:
        return peft.get_peft_model_state_dict(self._model)

    def load_state_dict(self, state: dict[str, torch.Tensor]) -> None:
        peft.set_peft_model_state_dict(self._model, state)


def _add_lora(vlm: LocalVlm, rank: int, checkpointing: bool) -> None:
    layers = {id(layer) for layer in vlm.model.get_decoder().modules() if isinstance(layer, torch.nn.Linear)}
    targets = [name for name, layer in vlm.model.named_modules() if id(layer) in layers]
    if checkpointing:
        vlm.model.gradient_checkpointing_enable({"use_reentrant": False})
    dropout = 0.0 if vlm.model.device.type == "cpu" else _DROPOUT  # on a CPU it would take a fifth of the time
    settings = peft.LoraConfig(r=rank, lora_alpha=2 * rank, lora_dropout=dropout, target_modules=targets)
    vlm.model = peft.get_peft_model(vlm.model, settings)
    vlm.model.get_decoder().train()


def _publish(vlm: LocalVlm, recipe: Recipe, out: Path) -> None:
    record = {"format": "dreamland-adapter", "version": ADAPTER_VERSION, "model": recipe.model, "tiles": vlm.tiles}
    write_json(out / ADAPTER_RECORD, record)
    with tempfile.TemporaryDirectory() as scratch:
        vlm.model.save_pretrained(scratch, save_embedding_layers=False)
        for name in _PEFT_FILES:
            write_bytes(out / name, (Path(scratch) / name).read_bytes())


def tune(
    questions: Sequence[Question],
    out: Path,
    recipe: Recipe,
    device: str = "auto",
    checkpointing: bool | None = None,
    **loading: Any,
) -> None:
    """Write a peft adapter to `out`, or finish one. By default gradients are checkpointed on a GPU only."""
    batches = by_picture(questions, recipe.batch)
    each_epoch = math.ceil(len(batches) / (recipe.accumulate * process_count(device)))
    recipe = replace(recipe, steps=recipe.epochs * each_epoch, questions=fingerprint(questions))
    contents = {"model": model_files(recipe.model)}
    with training_folder(out, "vqa train", [ADAPTER_RECORD, *_PEFT_FILES], recipe, contents, device):
        _train(batches, out, recipe, device, checkpointing, **loading)


def _train(
    batches: list[list[Question]], out: Path, recipe: Recipe, device: str, checkpointing: bool | None, **loading: Any
) -> None:
    loop = TrainingLoop(recipe, device)
    processes = loop.accelerator.num_processes
    on_cpu = loop.device == "cpu"
    each_epoch = recipe.steps // recipe.epochs
    dtype = recipe.dtype or ("float32" if on_cpu else "bfloat16")
    vlm = LocalVlm(recipe.model, None, loop.device, dtype, recipe.tiles, default_tiles=DEFAULT_TILES, **loading)
    peak = recipe.learning_rate or (1e-3 if vlm.model.num_parameters() < _SMALL_MODEL else 4e-5)
    schedule = Schedule(peak, recipe.steps, warm_up=math.ceil(_WARM_UP * recipe.steps), power=2)
    _add_lora(vlm, recipe.rank, not on_cpu if checkpointing is None else checkpointing)
    weights = [weight for weight in vlm.model.parameters() if weight.requires_grad]
    optimiser = torch.optim.AdamW(weights, weight_decay=_WEIGHT_DECAY, fused=True)
    loop.parts = {"lora": _Lora(vlm.model), "optimiser": optimiser}
    loop.resume(out)

    def advance() -> dict[str, float]:
        loop.rng()
        epoch, place = divmod(loop.step, each_epoch)
        order = np.random.default_rng([recipe.seed, epoch]).permutation(len(batches))
        # The last step of an epoch wraps around, so that every process has work.
        chosen = order.take(
            np.arange(recipe.accumulate * processes) + place * recipe.accumulate * processes, mode="wrap"
        )
        count, total = sum(len(batches[number]) for number in chosen) / processes, 0.0
        for batch in (batches[number] for number in chosen[loop.accelerator.process_index :: processes]):
            exchanges = [(q.text, q.answer if recipe.target == "letter" else q.answer_text) for q in batch]
            replies = token_likelihoods(vlm, exchanges, np.asarray(open_photo(batch[0].image)))
            loss = -torch.cat(replies).sum() / count
            loss.backward()
            total += loss.item()
        loop.descend(optimiser, schedule.learning_rate(loop.step))
        return {"loss": total}

    loop.fit(out, advance, lambda: _publish(vlm, recipe, out))
