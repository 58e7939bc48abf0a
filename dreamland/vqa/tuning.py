"""`dreamland vqa train`: a LoRA on a VLM's language model, with the loss on the answer only."""

import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import peft
import torch

from dreamland.core import checks
from dreamland.core.digests import model_files
from dreamland.core.outputs import write_bytes, write_json
from dreamland.training.loop import TrainingLoop, process_count, training_folder
from dreamland.training.schedule import Schedule
from dreamland.vlm.chat import Exchange
from dreamland.vlm.local import ADAPTER_CONFIG, ADAPTER_FORMAT, ADAPTER_RECORD, ADAPTER_WEIGHTS, LocalVlm
from dreamland.vqa.pictures import load_picture
from dreamland.vqa.records import Question, by_picture, fingerprint

TARGETS = ("text", "letter")
# These are from InternVL's own recipe.
DEFAULT_TILES = 6
_LEARNING_RATE = 4e-5
_WARM_UP = 0.03  # of the steps
_WEIGHT_DECAY = 0.01
_DROPOUT = 0.05
# A model with fewer weights than this needs a higher learning rate.
_SMALL_MODEL = 5e8
_SMALL_MODEL_LEARNING_RATE = 1e-3


@dataclass(frozen=True)
class Recipe:
    """How a VLM is tuned. A resumed run must have the same recipe.

    Attributes:
        model: A hub id or a folder.
        epochs: Passes over the questions.
        batch: The most questions about one picture that are read in one pass.
        accumulate: Batches in a step, in each process.
        learning_rate: At its peak. By default 4e-5, or 1e-3 for a model of under 500M weights.
        rank: The LoRA's.
        tiles: The most that a picture is cut into, besides a thumbnail.
        target: What is taught of the right option: its "text" or its "letter".
        dtype: Of the frozen weights. By default float32 on a CPU, and bfloat16 on a GPU.
        seed: For the first weights, the order of the batches, and dropout.
        steps: In the whole run. `tune` fills it in.
        questions: Their fingerprint. `tune` fills it in.
    """

    model: str
    epochs: int = 2
    batch: int = 8
    accumulate: int = 1
    learning_rate: float | None = None
    rank: int = 16
    tiles: int | None = None
    target: str = "text"
    dtype: str | None = None
    seed: int = 0
    steps: int = 0
    questions: str = ""

    def __post_init__(self) -> None:
        for name in ("epochs", "batch", "accumulate", "rank"):
            checks.integer(name, getattr(self, name), 1)
        checks.integer("seed", self.seed, 0)
        checks.choice("target", self.target, TARGETS)
        if self.learning_rate is not None:
            checks.number("The learning rate", self.learning_rate, 1e-9, 1)


class _LoraWeights:
    """The adapter's weights without the frozen ones, as a part of a checkpoint."""

    def __init__(self, model: peft.PeftModel) -> None:
        self._model = model

    def state_dict(self) -> dict[str, torch.Tensor]:
        return peft.get_peft_model_state_dict(self._model)

    def load_state_dict(self, state: dict[str, torch.Tensor]) -> None:
        peft.set_peft_model_state_dict(self._model, state)


def _add_lora(vlm: LocalVlm, rank: int, checkpointing: bool) -> None:
    """Put a LoRA on every linear layer of the language model."""
    decoder_layers = {layer for layer in vlm.model.get_decoder().modules() if isinstance(layer, torch.nn.Linear)}
    targets = [name for name, layer in vlm.model.named_modules() if layer in decoder_layers]
    if checkpointing:
        vlm.model.gradient_checkpointing_enable({"use_reentrant": False})
    dropout = 0.0 if vlm.model.device.type == "cpu" else _DROPOUT  # on a CPU it would take a fifth of the time
    config = peft.LoraConfig(r=rank, lora_alpha=2 * rank, lora_dropout=dropout, target_modules=targets)
    vlm.model = peft.get_peft_model(vlm.model, config)
    vlm.model.get_decoder().train()


def _publish(vlm: LocalVlm, recipe: Recipe, out: Path) -> None:
    write_json(out / ADAPTER_RECORD, ADAPTER_FORMAT.header() | {"model": recipe.model, "tiles": vlm.tiles})
    with tempfile.TemporaryDirectory() as scratch:
        vlm.model.save_pretrained(scratch, save_embedding_layers=False)
        for name in (ADAPTER_CONFIG, ADAPTER_WEIGHTS):
            write_bytes(out / name, (Path(scratch) / name).read_bytes())


def _step_batches(batches: Sequence[list[Question]], recipe: Recipe, step: int, processes: int) -> list[list[Question]]:
    """One step's batches, for all processes. An epoch's last step wraps around, so that every process has work."""
    epoch, step_in_epoch = divmod(step, recipe.steps // recipe.epochs)
    order = np.random.default_rng([recipe.seed, epoch]).permutation(len(batches))
    per_step = recipe.accumulate * processes
    chosen = order.take(step_in_epoch * per_step + np.arange(per_step), mode="wrap")
    return [batches[index] for index in chosen]


def _summed_loss(vlm: LocalVlm, batch: Sequence[Question], target: str) -> torch.Tensor:
    """The negative log probability of the right replies to some questions about one picture."""
    exchanges = [
        Exchange(question.text, question.answer if target == "letter" else question.answer_text) for question in batch
    ]
    return -torch.cat(vlm.token_likelihoods(exchanges, load_picture(batch[0].image))).sum()


def _train(
    vlm: LocalVlm, batches: Sequence[list[Question]], recipe: Recipe, loop: TrainingLoop, checkpointing: bool, out: Path
) -> None:
    default_rate = _SMALL_MODEL_LEARNING_RATE if vlm.model.num_parameters() < _SMALL_MODEL else _LEARNING_RATE
    warm_up = math.ceil(_WARM_UP * recipe.steps)
    schedule = Schedule(recipe.learning_rate or default_rate, recipe.steps, warm_up=warm_up, power=2)
    _add_lora(vlm, recipe.rank, checkpointing)
    weights = [weight for weight in vlm.model.parameters() if weight.requires_grad]
    optimiser = torch.optim.AdamW(weights, weight_decay=_WEIGHT_DECAY, fused=True)
    loop.parts = {"lora": _LoraWeights(vlm.model), "optimiser": optimiser}
    loop.resume(out)
    processes = loop.accelerator.num_processes

    def advance() -> dict[str, float]:
        loop.rng()  # which seeds torch's dropout
        step_batches = _step_batches(batches, recipe, loop.step, processes)
        questions_per_process = sum(len(batch) for batch in step_batches) / processes
        total_loss = 0.0
        for batch in step_batches[loop.accelerator.process_index :: processes]:
            loss = _summed_loss(vlm, batch, recipe.target) / questions_per_process
            loss.backward()
            total_loss += loss.item()
        loop.descend(optimiser, schedule.learning_rate(loop.step))
        return {"loss": total_loss}

    loop.fit(out, advance, publish=lambda: _publish(vlm, recipe, out))


def tune(
    questions: Sequence[Question],
    out: Path,
    recipe: Recipe,
    device: str = "auto",
    checkpointing: bool | None = None,
    trust_remote_code: bool = False,
    features: Path | None = None,
) -> None:
    """Write a peft adapter, or finish one.

    Args:
        questions: What is taught, free text included.
        out: The adapter's folder.
        recipe: The model, and how it is tuned.
        device: "auto", "cpu", "cuda" or "cuda:N".
        checkpointing: Whether activations are computed again, to save memory. By default they are on a GPU only.
        trust_remote_code: Whether code from the model's repository may run.
        features: A folder that keeps the vision tower's output between runs.
    """
    batches = by_picture(questions, recipe.batch)
    epoch_steps = math.ceil(len(batches) / (recipe.accumulate * process_count(device)))
    recipe = replace(recipe, steps=recipe.epochs * epoch_steps, questions=fingerprint(questions))
    published = [ADAPTER_RECORD, ADAPTER_CONFIG, ADAPTER_WEIGHTS]
    with training_folder(out, "vqa train", published, recipe, {"model": model_files(recipe.model)}, device):
        loop = TrainingLoop(recipe, device)
        on_gpu = loop.device != "cpu"
        vlm = LocalVlm(
            recipe.model,
            device=loop.device,
            dtype=recipe.dtype or ("bfloat16" if on_gpu else "float32"),
            tiles=recipe.tiles,
            default_tiles=DEFAULT_TILES,
            trust_remote_code=trust_remote_code,
            features=features,
        )
        _train(vlm, batches, recipe, loop, on_gpu if checkpointing is None else checkpointing, out)
