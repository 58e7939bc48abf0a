"""A transformers VLM. Code from the model's repository runs only if the user asks for that."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

import numpy as np
import xxhash

from dreamland.core import checks
from dreamland.core.formats import Format
from dreamland.core.hub import explained
from dreamland.core.outputs import PathLike, read_json
from dreamland.vlm.chat import ChatEncoder, Picture, Topic

if TYPE_CHECKING:
    from dreamland.vlm.likelihood import Likelihoods, Reader

ADAPTER_FORMAT = Format("dreamland-adapter", 1, "a Dreamland adapter")
ADAPTER_RECORD = "dreamland.json"
ADAPTER_CONFIG = "adapter_config.json"
ADAPTER_WEIGHTS = "adapter_model.safetensors"
MAX_TILES = 40
SMALL_MODEL_WEIGHTS = 5e8  # a model with fewer is small
_REPLY_TOKENS = 60
_REASONING_TOKENS = 300
_SMALL_MODEL_GPU_TOPICS = 24  # in a pass
# These have plain positions and one causal mask, and their picture is one tensor of features.
_MERGEABLE_FAMILIES = ("internvl", "idefics3", "smolvlm")


class AdapterSettings(TypedDict):
    model: str | None  # that it was tuned on
    tiles: int | None  # that it saw, if Dreamland tuned it


def adapter_settings(adapter: PathLike) -> AdapterSettings:
    """Read what a peft adapter's folder says about the model that it needs."""
    folder = Path(adapter)
    if not (folder / ADAPTER_WEIGHTS).is_file():
        raise FileNotFoundError(f"{adapter} is not a folder with a peft {ADAPTER_WEIGHTS}.")
    if not (folder / ADAPTER_RECORD).is_file():
        model = read_json(folder / ADAPTER_CONFIG).get("base_model_name_or_path")
        return {"model": model, "tiles": None}
    record = ADAPTER_FORMAT.read(folder / ADAPTER_RECORD)
    return {"model": record.get("model"), "tiles": record.get("tiles")}


def _reasons(adapter: PathLike) -> bool:
    """Whether an adapter was taught to explain before it answers."""
    record = Path(adapter) / ADAPTER_RECORD
    return record.is_file() and bool(ADAPTER_FORMAT.read(record).get("reasons"))


class LocalVlm:
    """A model that runs in this process.

    Args:
        model: A hub id or a folder.
        adapter: The folder of a peft LoRA for that model.
        device: A torch device.
        dtype: "float32", "bfloat16" or "auto", which is the weights' own. By default float32 on a CPU, else auto.
        tiles: The most that a picture is cut into, besides a thumbnail. By default the adapter's, else
            `default_tiles`, else the model's own; SmolVLM's is 1.
        trust_remote_code: Whether code from the model's repository may run.
        max_tokens: The most tokens in a reply. By default 60, or 300 with an adapter that reasons.
        features: A folder that keeps the vision tower's output between runs.
        default_tiles: See `tiles`. It applies only to models that cut as InternVL does.

    Attributes:
        source: The hub id or the folder that it was loaded from.
        settings: What a resumed run must share with the one that it continues.
        is_small: Whether it has under 500M weights.
        topics_at_once: How many topics suit one call of `likelihoods`.
    """

    def __init__(
        self,
        model: str,
        adapter: PathLike | None = None,
        device: str = "cpu",
        dtype: str | None = None,
        tiles: int | None = None,
        trust_remote_code: bool = False,
        max_tokens: int | None = None,
        features: Path | None = None,
        default_tiles: int | None = None,
    ) -> None:
        transformers = checks.require("transformers", "vlm")
        torch = checks.require("torch", "vlm")
        from dreamland.vlm.attention import attend_by_head
        from dreamland.vlm.features import FeatureStore
        from dreamland.vlm.likelihood import MergingReader, PlainReader

        self.name = f"{model} with {adapter}" if adapter else model
        self.source = model
        if max_tokens is None:
            max_tokens = _REASONING_TOKENS if adapter and _reasons(adapter) else _REPLY_TOKENS
        self._max_tokens = max_tokens
        adapter_tiles = None if adapter is None else adapter_settings(adapter)["tiles"]
        self.tiles = tiles or adapter_tiles
        if self.tiles:
            checks.integer("tiles", self.tiles, 1, MAX_TILES)
        if not dtype:
            dtype = "float32" if device == "cpu" else "auto"
        checks.choice("dtype", dtype, ("float32", "bfloat16", "auto"))

        with explained(model):
            self.processor = transformers.AutoProcessor.from_pretrained(model, trust_remote_code=trust_remote_code)
            self.model = transformers.AutoModelForImageTextToText.from_pretrained(
                model, dtype=dtype, trust_remote_code=trust_remote_code
            )
        self._set_tiles(default_tiles)
        self.encoder = ChatEncoder(self.processor)
        self.is_small = self.model.num_parameters() < SMALL_MODEL_WEIGHTS
        self.topics_at_once = _SMALL_MODEL_GPU_TOPICS if self.is_small and device != "cpu" else 1
        # peft puts an adapter's layers into the model that it wraps, so the reader has them too.
        self.reader: Reader = PlainReader(self.model, self.encoder)
        if self.model.config.model_type in _MERGEABLE_FAMILIES:
            store = FeatureStore(self.model, self.encoder, f"{model} {self.model.dtype} {self.tiles}", features)
            self.reader = MergingReader(self.model, self.encoder, store)
            if device == "cpu" and self.model.dtype == torch.bfloat16:
                attend_by_head(self.model)
        if device != "cpu":
            torch.backends.cuda.enable_cudnn_sdp(False)  # it plans afresh for each length, and ours all differ

        adapter_hash = None
        if adapter is not None:
            peft = checks.require("peft", "vlm")
            try:
                self.model = peft.PeftModel.from_pretrained(self.model, adapter)
            except Exception as error:  # peft, torch and safetensors each raise their own
                raise ValueError(f"{adapter} is damaged, or is not for {model}: {str(error)[:300]}") from error
            adapter_hash = xxhash.xxh3_128_hexdigest((Path(adapter) / ADAPTER_WEIGHTS).read_bytes())
        self.model.to(device).eval()
        self.settings = {"adapter": adapter_hash, "tiles": self.tiles, "dtype": dtype, "max_tokens": max_tokens}

    def _set_tiles(self, default_tiles: int | None) -> None:
        image_processor = self.processor.image_processor
        if hasattr(image_processor, "do_image_splitting"):  # as SmolVLM, which cuts a square grid
            grid_side = math.isqrt(self.tiles or 1)
            image_processor.do_image_splitting = grid_side > 1
            image_processor.size = {"longest_edge": grid_side * image_processor.max_image_size["longest_edge"]}
        elif hasattr(image_processor, "max_patches"):  # as InternVL
            self.tiles = self.tiles or default_tiles or image_processor.max_patches
            image_processor.max_patches = self.tiles

    def ask(self, text: str, images: Sequence[np.ndarray] = ()) -> str:
        """The model's greedy reply about uint8 RGB pictures (H, W, 3)."""
        tokens = self.reader.reply(text, [Picture.of(image) for image in images], self._max_tokens)
        return self.processor.decode(tokens, skip_special_tokens=True).strip()

    def likelihoods(self, topics: Sequence[Topic]) -> "Likelihoods":
        """How likely the model finds the reply of each exchange of each topic, in their order. It keeps gradients."""
        return self.reader.likelihoods(topics)
