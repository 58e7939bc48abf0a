"""A transformers VLM. Code from the model's repository runs only if the user asks for that."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from PIL import Image

from dreamland.core import checks
from dreamland.core.hub import explained
from dreamland.core.outputs import PathLike, read_json

ADAPTER_RECORD, ADAPTER_VERSION = "dreamland.json", 1
MAX_TILES = 40
# Families with plain positions and one causal mask, whose picture is one tensor of features.
PLAIN_FAMILIES = ("internvl", "idefics3", "smolvlm")
Exchange = tuple[str, str]  # a question and a reply


def adapter_settings(adapter: PathLike) -> dict[str, Any]:
    """The `model` that an adapter was tuned on and, if Dreamland tuned it, the `tiles` that it saw."""
    folder = Path(adapter)
    if not (folder / "adapter_model.safetensors").is_file():
        raise FileNotFoundError(f"{adapter} is not a folder with a peft adapter_model.safetensors.")
    if not (folder / ADAPTER_RECORD).is_file():
        return {"model": read_json(folder / "adapter_config.json").get("base_model_name_or_path"), "tiles": None}
    record = read_json(folder / ADAPTER_RECORD)
    if not isinstance(record, dict) or record.get("version") != ADAPTER_VERSION:
        raise ValueError(f"{adapter} is not a version {ADAPTER_VERSION} adapter. A later one needs an upgrade.")
    return {"model": record.get("model"), "tiles": record.get("tiles")}


class LocalVlm:
    """Args:
    tiles: the most that a picture is cut into, besides a thumbnail. By default the model's own; SmolVLM's is 1.
    default_tiles: in place of the model's own.
    features: a folder that keeps the vision tower's output between runs.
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
        library, self._torch = checks.require("transformers", "vlm"), checks.require("torch", "vlm")
        from dreamland.vlm.features import remember_features

        self.name, self._max_tokens = f"{model} with {adapter}" if adapter else model, max_tokens
        self.tiles = tiles or (adapter_settings(adapter)["tiles"] if adapter is not None else None)
        dtype = checks.choice(
            "dtype", dtype or ("float32" if device == "cpu" else "auto"), ("float32", "bfloat16", "auto")
        )
        with explained(model):
            self.processor = library.AutoProcessor.from_pretrained(model, trust_remote_code=trust_remote_code)
            self.model = library.AutoModelForImageTextToText.from_pretrained(
                model, dtype=dtype, trust_remote_code=trust_remote_code
            )
        self.is_plain = self.model.config.model_type in PLAIN_FAMILIES
        if self.is_plain:
            remember_features(self.model.model, f"{model} {self.model.dtype}", features)
        if adapter is not None:
            adapter_settings(adapter)
            try:
                self.model = checks.require("peft", "vlm").PeftModel.from_pretrained(self.model, adapter)
            except Exception as error:  # peft, torch and safetensors each raise their own
                raise ValueError(f"{adapter} is damaged, or is not for {model}: {str(error)[:300]}") from error
        self._tile(self.processor.image_processor, default_tiles)
        self._special = [
            token.content for token in self.processor.tokenizer.added_tokens_decoder.values() if token.special
        ]
        self.model.to(device).eval()
        tuned = adapter and xxhash.xxh3_128_hexdigest((Path(adapter) / "adapter_model.safetensors").read_bytes())
        self.settings = {"adapter": tuned, "tiles": self.tiles, "dtype": dtype, "max_tokens": max_tokens}

    def _tile(self, images: Any, default: int | None) -> None:
        tiles = self.tiles and checks.integer("tiles", self.tiles, 1, MAX_TILES)
        if hasattr(images, "do_image_splitting"):
            images.do_image_splitting = (tiles or 1) >= 4  # it cuts a square grid
            if tiles and images.do_image_splitting:
                images.size = {"longest_edge": math.isqrt(tiles) * images.max_image_size["longest_edge"]}
        elif hasattr(images, "max_patches"):
            images.max_patches = self.tiles = tiles or default or images.max_patches

    def _inert(self, text: str) -> str:
        """Users' text must not spell a token that ends a turn or stands for a picture."""
        for token in self._special:
            text = text.replace(token, f"{token[0]} {token[1:]}")
        return text

    def chat(self, text: str, pictures: int, reply: str | None = None) -> str:
        """The model's own template, up to where its reply starts, or with that `reply`."""
        content = [*[{"type": "image"}] * pictures, {"type": "text", "text": self._inert(text)}]
        turns = [{"role": "user", "content": content}]
        if reply is not None:
            turns.append({"role": "assistant", "content": [{"type": "text", "text": self._inert(reply)}]})
        return self.processor.apply_chat_template(turns, add_generation_prompt=reply is None, tokenize=False)

    def inputs(self, chat: str, images: Sequence[np.ndarray]) -> Any:
        start = self.processor.tokenizer.bos_token
        return self.processor(
            text=[chat],
            images=[[Image.fromarray(image) for image in images]] if len(images) else None,
            add_special_tokens=not (start and chat.startswith(start)),
            return_tensors="pt",
        ).to(self.model.device, self.model.dtype)

    def ask(self, text: str, images: Sequence[np.ndarray] = ()) -> str:
        inputs = self.inputs(self.chat(text, len(images)), images)
        with self._torch.no_grad():
            tokens = self.model.generate(**inputs, max_new_tokens=self._max_tokens, do_sample=False)
        return self.processor.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True).strip()

    def likelihoods(self, exchanges: Sequence[Exchange], image: np.ndarray | None) -> list[float]:
        """The log probability of each whole reply to its question, all about one picture or none."""
        from dreamland.vlm.likelihood import token_likelihoods

        with self._torch.no_grad():
            return [float(tokens.sum()) for tokens in token_likelihoods(self, exchanges, image)]
