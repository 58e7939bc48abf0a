"""`dreamland vqa train`: a LoRA on a VLM's language model, with the loss on the answer only."""

import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import peft
import torch
from peft.helpers import disable_input_dtype_casting
from tqdm import tqdm

from dreamland.core import checks
from dreamland.core.digests import model_files
from dreamland.core.outputs import write_bytes, write_json
from dreamland.training.loop import TrainingLoop, process_count, training_folder
from dreamland.training.schedule import Schedule
from dreamland.vlm.chat import Exchange, Topic
from dreamland.vlm.local import ADAPTER_CONFIG, ADAPTER_FORMAT, ADAPTER_RECORD, ADAPTER_WEIGHTS, LocalVlm
from dreamland.vqa.pictures import stored_picture
from dreamland.vqa.records import Question, by_picture, fingerprint

TARGETS = ("text", "letter", "reasoning")
# These are from InternVL's own recipe.
DEFAULT_TILES = 6
_LEARNING_RATE = 4e-5
_WARM_UP = 0.03  # of the steps
_WEIGHT_DECAY = 0.01
_DROPOUT = 0.05
_SMALL_MODEL_LEARNING_RATE = 1e-3
_OPTION_TOKENS = 12  # about those of a long option; no reply weighs more than so many
_PREPARED_AT_ONCE = 32  # batches


@dataclass(frozen=True)
class Recipe:
    """How a VLM is tuned. A resumed run must have the same recipe.

    Attributes:
        model: A hub id or a folder.
        epochs: Passes over the questions.
        batch: The most questions about one picture that share its tokens.
        accumulate: Batches in a step, in each process. On a GPU, a small model reads up to 24 of them in one pass.
        learning_rate: At its peak. By default 4e-5, or 1e-3 for a model of under 500M weights.
        rank: The LoRA's.
        tiles: The most that a picture is cut into, besides a thumbnail.
        target: What is taught: the right option's "text" or its "letter", or "reasoning", which is the explanation and
            then the letter.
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

    def dtype_on(self, device: str) -> str:
        """Of the frozen weights, on a torch device."""
        return self.dtype or ("float32" if device == "cpu" else "bfloat16")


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
    # Dropout would take a fifth of the time on a CPU, or with a small model.
    dropout = 0.0 if vlm.model.device.type == "cpu" or vlm.is_small else _DROPOUT
    config = peft.LoraConfig(r=rank, lora_alpha=2 * rank, lora_dropout=dropout, target_modules=targets)
    vlm.model = peft.get_peft_model(vlm.model, config)
    vlm.model.get_decoder().train()


def _publish(vlm: LocalVlm, recipe: Recipe, out: Path) -> None:
    record = {"model": recipe.model, "tiles": vlm.tiles, "reasons": recipe.target == "reasoning"}
    write_json(out / ADAPTER_RECORD, ADAPTER_FORMAT.header() | record)
    with tempfile.TemporaryDirectory() as scratch:
        vlm.model.save_pretrained(scratch, save_embedding_layers=False)
        for name in (ADAPTER_CONFIG, ADAPTER_WEIGHTS):
            write_bytes(out / name, (Path(scratch) / name).read_bytes())


def _step_batches(batches: Sequence[Topic], recipe: Recipe, step: int, processes: int) -> list[Topic]:
    """One step's batches, for all processes. An epoch's last step wraps around, so that every process has work."""
    epoch, step_in_epoch = divmod(step, recipe.steps // recipe.epochs)
    order = np.random.default_rng([recipe.seed, epoch]).permutation(len(batches))
    per_step = recipe.accumulate * processes
    chosen = order.take(step_in_epoch * per_step + np.arange(per_step), mode="wrap")
    return [batches[index] for index in chosen]


def _topic(batch: Sequence[Question], target: str) -> Topic:
    """Questions about the same pictures, with the replies that are taught."""
    exchanges = []
    for question in batch:
        replies = {"text": question.answer_text, "letter": question.answer, "reasoning": question.reasoning}
        exchanges.append(Exchange(question.text, replies[target]))
    return Topic(tuple(map(stored_picture, batch[0].images)), tuple(exchanges))


def record_losses(vlm: LocalVlm, topics: Sequence[Topic]) -> torch.Tensor:
    """Each reply's cross-entropy (exchanges,): summed over an option's tokens, and scaled down for a longer text.

    One token decides an option, so a mean would teach "medium (10-30 m)" far less than "car". A plain sum would let
    captions drown the answers.
    """
    likelihoods = vlm.likelihoods(topics)
    return -likelihoods.totals / (likelihoods.lengths / _OPTION_TOKENS).clamp(min=1)


def _train(
    vlm: LocalVlm, batches: Sequence[list[Question]], recipe: Recipe, loop: TrainingLoop, checkpointing: bool, out: Path
) -> None:
    default_rate = _SMALL_MODEL_LEARNING_RATE if vlm.is_small else _LEARNING_RATE
    warm_up = math.ceil(_WARM_UP * recipe.steps)
    schedule = Schedule(recipe.learning_rate or default_rate, recipe.steps, warm_up=warm_up, power=2)
    _add_lora(vlm, recipe.rank, checkpointing)
    weights = [weight for weight in vlm.model.parameters() if weight.requires_grad]
    optimiser = torch.optim.AdamW(weights, weight_decay=_WEIGHT_DECAY, fused=True)
    loop.parts = {"lora": _LoraWeights(vlm.model), "optimiser": optimiser}
    loop.resume(out)
    processes = loop.accelerator.num_processes

    topics = [_topic(batch, recipe.target) for batch in batches]
    if vlm.topics_at_once > 1 and loop.step < recipe.steps:  # the GPU would wait for this at every step
        for first in tqdm(range(0, len(topics), _PREPARED_AT_ONCE), "Preparing", mininterval=2):
            vlm.reader.prepare(topics[first : first + _PREPARED_AT_ONCE])
    # The LoRA's weights are float32, and are multiplied in the precision of the frozen ones.
    is_mixed = vlm.model.dtype == torch.bfloat16

    def advance() -> dict[str, float]:
        loop.rng()  # which seeds torch's dropout
        step_topics = _step_batches(topics, recipe, loop.step, processes)
        records_per_process = sum(len(topic.exchanges) for topic in step_topics) / processes
        own_topics = step_topics[loop.accelerator.process_index :: processes]
        losses = []
        for first in range(0, len(own_topics), vlm.topics_at_once):
            with torch.autocast(vlm.model.device.type, torch.bfloat16, enabled=is_mixed):
                loss = record_losses(vlm, own_topics[first : first + vlm.topics_at_once]).sum() / records_per_process
            loss.backward()
            losses.append(loss.detach())
        loop.descend(optimiser, schedule.learning_rate(loop.step))
        return {"loss": torch.stack(losses).sum().item()}

    with disable_input_dtype_casting(vlm.model, active=is_mixed):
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
        checkpointing: Whether activations are computed again, to save memory. By default, only a large
            model's on a GPU are.
        trust_remote_code: Whether code from the model's repository may run.
        features: A folder that keeps the vision tower's output between runs.
    """
    batches = by_picture(questions, recipe.batch)
    epoch_steps = math.ceil(len(batches) / (recipe.accumulate * process_count(device)))
    recipe = replace(recipe, steps=recipe.epochs * epoch_steps, questions=fingerprint(questions))
    published = [ADAPTER_RECORD, ADAPTER_CONFIG, ADAPTER_WEIGHTS]
    with training_folder(out, "vqa train", published, recipe, {"model": model_files(recipe.model)}, device):
        loop = TrainingLoop(recipe, device)
        vlm = LocalVlm(
            recipe.model,
            device=loop.device,
            dtype=recipe.dtype_on(loop.device),
            tiles=recipe.tiles,
            default_tiles=DEFAULT_TILES,
            trust_remote_code=trust_remote_code,
            features=features,
        )
        if checkpointing is None:
            checkpointing = loop.device != "cpu" and not vlm.is_small
        _train(vlm, batches, recipe, loop, checkpointing, out)
