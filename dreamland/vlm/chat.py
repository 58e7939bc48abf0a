"""Turning questions, replies and pictures into a transformers model's inputs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import Image

from dreamland.core.formats import JsonObject

if TYPE_CHECKING:
    from transformers import BatchFeature, ProcessorMixin


class Exchange(NamedTuple):
    question: str
    reply: str


class ChatEncoder:
    """A model's processor, for chats of one question and at most one reply."""

    def __init__(self, processor: "ProcessorMixin") -> None:
        self._processor = processor
        self._tokenizer = processor.tokenizer
        added_tokens = self._tokenizer.added_tokens_decoder.values()
        self._special_tokens = [token.content for token in added_tokens if token.special]

    def _escaped(self, text: str) -> str:
        """Users' text must not spell a token that ends a turn or stands for a picture."""
        for token in self._special_tokens:
            text = text.replace(token, f"{token[0]} {token[1:]}")
        return text

    def chat(self, question: str, image_count: int, reply: str | None = None) -> str:
        """The model's own template, up to where its reply starts, or to the end of the turn that holds `reply`."""
        content = [{"type": "image"} for _ in range(image_count)]
        content.append({"type": "text", "text": self._escaped(question)})
        turns: list[JsonObject] = [{"role": "user", "content": content}]
        if reply is None:
            return self._processor.apply_chat_template(turns, add_generation_prompt=True, tokenize=False)
        turns.append({"role": "assistant", "content": [{"type": "text", "text": self._escaped(reply)}]})
        return self._processor.apply_chat_template(turns, add_generation_prompt=False, tokenize=False).rstrip()

    def tokens(self, chat: str) -> list[int]:
        """A chat's tokens, in which a picture is still one placeholder."""
        return self._tokenizer(chat, add_special_tokens=False)["input_ids"]

    def inputs(self, chat: str, images: Sequence[np.ndarray]) -> "BatchFeature":
        """The model's inputs on the CPU, as a batch of one, for a chat and its uint8 RGB pictures (H, W, 3)."""
        start_token = self._tokenizer.bos_token
        return self._processor(
            text=[chat],
            images=[[Image.fromarray(image) for image in images]] if len(images) else None,
            add_special_tokens=not (start_token and chat.startswith(start_token)),
            return_tensors="pt",
        )
