"""Reading the layers of a user's own env, for `DreamObservation`."""

import numpy as np

from dreamland.world.camera import FAR
from dreamland.world.layers import Array, Layers
from dreamland.world.semantics import SemanticClass

NEEDS_LAYERS = (
    "DreamObservation needs an env that supplies layers: dict observations with uint8 'image' and 'semantic' (and, "
    "if it has them, 'depth' and 'instance'), or a `layers` attribute that holds a dreamland.Layers."
)


def layers_in(observation: dict[str, Array]) -> Layers:
    """Those of a dict observation. Without `depth` or `instance`, all is far away and nobody."""
    semantic = np.asarray(observation["semantic"])
    return Layers(
        image=observation["image"],
        depth=observation.get("depth", np.full(semantic.shape, FAR, np.float32)),
        semantic=semantic,
        instance=observation.get("instance", np.zeros(semantic.shape, np.int32)),
    )


def stacked(frames: list[Layers]) -> Layers:
    """A user's frames as one checked batch."""
    frames = [frame.numpy() for frame in frames]
    image = np.stack([frame.image for frame in frames])
    depth = np.stack([frame.depth for frame in frames])
    semantic = np.stack([frame.semantic for frame in frames])
    instance = np.stack([frame.instance for frame in frames])
    shapes_agree = image.shape == (*semantic.shape, 3) and depth.shape == semantic.shape == instance.shape
    if image.dtype != np.uint8 or semantic.ndim != 3 or not shapes_agree:
        raise ValueError(
            "Layers need a uint8 image (H, W, 3) and channels (H, W); "
            f"got {image.dtype} {image.shape[1:]} and {semantic.shape[1:]}."
        )
    if semantic.min() < 0 or semantic.max() > max(SemanticClass):
        raise ValueError(f"semantic must hold dreamland.SemanticClass values, from 0 to {int(max(SemanticClass))}.")
    return Layers(image, depth.astype(np.float32), semantic.astype(np.uint8), instance.astype(np.int32))
