"""Running a frozen vision tower once for each picture. On a CPU it is most of a question's cost."""

from pathlib import Path
from typing import Any

import torch
import xxhash
from cachetools import LRUCache
from transformers.modeling_outputs import BaseModelOutputWithPooling

from dreamland.core.outputs import atomic

_MEMORY = 2**30  # bytes


def _parts(features: Any) -> list[torch.Tensor]:
    return [features] if isinstance(features, torch.Tensor) else list(features)


def remember_features(model: Any, name: str, folder: Path | None) -> None:
    """Replace `get_image_features` on one model. `name` tells its features in `folder` from other models'."""
    compute, kept = model.get_image_features, LRUCache[str, Any](_MEMORY, lambda f: sum(p.nbytes for p in _parts(f)))

    def remembered(pixel_values: torch.Tensor, *arguments: Any, **options: Any) -> BaseModelOutputWithPooling:
        pixels = pixel_values.detach().float().contiguous().cpu().numpy()
        key = xxhash.xxh3_128_hexdigest(f"{name} {pixels.shape} {xxhash.xxh3_128_hexdigest(pixels.data)}".encode())
        path = folder / f"{key}.pt" if folder else None
        if key in kept:
            features = kept[key]
        elif path and path.exists():
            features = torch.load(path, pixel_values.device, weights_only=True)
        else:
            with torch.no_grad():
                features = compute(pixel_values, *arguments, **options).pooler_output
            if path:
                with atomic(path) as scratch:
                    torch.save(features, scratch)
        if kept.getsizeof(features) <= _MEMORY:
            kept[key] = features
        return BaseModelOutputWithPooling(pooler_output=features)

    model.get_image_features = remembered
