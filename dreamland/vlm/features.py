"""Running a frozen vision tower once for each picture. On a CPU it is most of a question's cost."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

import torch
import xxhash
from cachetools import LRUCache
from transformers.modeling_outputs import BaseModelOutputWithPooling

from dreamland.core.outputs import atomic

_MAX_BYTES = 2**30  # of features in memory
_Features = torch.Tensor | Sequence[torch.Tensor]


class _SeeingModel(Protocol):
    get_image_features: Callable[..., BaseModelOutputWithPooling]


def _byte_count(features: _Features) -> int:
    if isinstance(features, torch.Tensor):
        return features.nbytes
    return sum(part.nbytes for part in features)


def _cache_key(model_name: str, pixel_values: torch.Tensor) -> str:
    pixels = pixel_values.detach().float().contiguous().cpu().numpy()
    pixel_hash = xxhash.xxh3_128_hexdigest(pixels.data)
    return xxhash.xxh3_128_hexdigest(f"{model_name} {pixels.shape} {pixel_hash}".encode())


def cache_image_features(model: _SeeingModel, model_name: str, folder: Path | None) -> None:
    """Replace one model's `get_image_features` with a form that remembers its results.

    Args:
        model: The model that holds the vision tower.
        model_name: What tells its features from other models' in the folder.
        folder: Where features are kept between runs. Without one, they are only in memory.
    """
    compute = model.get_image_features
    in_memory: LRUCache = LRUCache(_MAX_BYTES, getsizeof=_byte_count)

    def get_image_features(pixel_values: torch.Tensor, *arguments: Any, **options: Any) -> BaseModelOutputWithPooling:
        key = _cache_key(model_name, pixel_values)
        path = folder / f"{key}.pt" if folder else None
        if key in in_memory:
            features = in_memory[key]
        elif path and path.exists():
            features = torch.load(path, map_location=pixel_values.device, weights_only=True)
        else:
            with torch.no_grad():
                features = compute(pixel_values, *arguments, **options).pooler_output
            if path:
                with atomic(path) as scratch:
                    torch.save(features, scratch)
        if _byte_count(features) <= _MAX_BYTES:
            in_memory[key] = features
        return BaseModelOutputWithPooling(pooler_output=features)

    model.get_image_features = get_image_features
