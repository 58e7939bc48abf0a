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
from dreamland.vlm.chat import ChatEncoder, Exchange

if TYPE_CHECKING:
    import torch

ADAPTER_FORMAT = Format("dreamland-adapter", 1, "a Dreamland adapter")
ADAPTER_RECORD = "dreamland.json"
ADAPTER_CONFIG = "adapter_config.json"
ADAPTER_WEIGHTS = "adapter_model.safetensors"
MAX_TILES = 40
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
        return {"model": read_json(folder / ADAPTER_CONFIG).get("base_model_name_or_path"), "tiles": None}
    record = ADAPTER_FORMAT.read(folder / ADAPTER_RECORD)
    return {"model": record.get("model"), "tiles": record.get("tiles")}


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
        max_tokens: The most tokens in a reply.
        features: A folder that keeps the vision tower's output between runs.
        default_tiles: See `tiles`. It applies only to models that cut as InternVL does.

    Attributes:
        source: The hub id or the folder that it was loaded from.
        settings: What a resumed run must share with the one that it continues.
    """

    def __init__(
        self,
        model: str,
        adapter: PathLike | None = None,
        device: str = "cpu",
        dtype: str | None = None,
        tiles: int | None = None,
        trust_remote_code: bool = False,
        max_tokens: int = 60,
        features: Path | None = None,
        default_tiles: int | None = None,
    ) -> None:
        transformers = checks.require("transformers", "vlm")
        checks.require("torch", "vlm")
        from dreamland.vlm.features import cache_image_features

        self.name = f"{model} with {adapter}" if adapter else model
        self.source = model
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
        self._mergeable = self.model.config.model_type in _MERGEABLE_FAMILIES
        if self._mergeable:
            cache_image_features(self.model.model, f"{model} {self.model.dtype}", features)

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
            if grid_side > 1:
                image_processor.size = {"longest_edge": grid_side * image_processor.max_image_size["longest_edge"]}
        elif hasattr(image_processor, "max_patches"):  # as InternVL
            self.tiles = self.tiles or default_tiles or image_processor.max_patches
            image_processor.max_patches = self.tiles

    def ask(self, text: str, images: Sequence[np.ndarray] = ()) -> str:
        """The model's greedy reply about uint8 RGB pictures (H, W, 3)."""
        chat = self.encoder.chat(text, len(images))
        inputs = self.encoder.inputs(chat, images).to(self.model.device, self.model.dtype)
        (tokens,) = self.model.generate(**inputs, max_new_tokens=self._max_tokens, do_sample=False)
        prompt_length = inputs["input_ids"].shape[1]
        return self.processor.decode(tokens[prompt_length:], skip_special_tokens=True).strip()

    def token_likelihoods(self, exchanges: Sequence[Exchange], image: np.ndarray | None) -> list["torch.Tensor"]:
        """The log probability (tokens,) of each token of each reply, with gradients.

        Args:
            exchanges: Questions with their replies.
            image: The uint8 RGB picture (H, W, 3) that all are about, if the model is to see one.
        """
        from dreamland.vlm.likelihood import merged_likelihoods, separate_likelihoods

        compute = merged_likelihoods if self._mergeable else separate_likelihoods
        return compute(self.model, self.encoder, exchanges, [] if image is None else [image])

    def likelihoods(self, exchanges: Sequence[Exchange], image: np.ndarray | None) -> list[float]:
        """The log probability of each whole reply. The arguments are those of `token_likelihoods`."""
        import torch

        with torch.no_grad():
            return [float(tokens.sum()) for tokens in self.token_likelihoods(exchanges, image)]
