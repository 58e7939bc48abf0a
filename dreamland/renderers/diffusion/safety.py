"""Stable Diffusion 1.5's safety checker, which returns a black picture in place of one that it refuses."""

import numpy as np

ATTEMPTS = 4  # at one picture, each from other noise and each checked


class RefusedError(ValueError):
    """The safety checker refused every attempt at a picture."""


def refusal(text: str) -> RefusedError:
    """The error for a prompt of which every attempt was refused."""
    return RefusedError(f"The model's safety checker refused {ATTEMPTS} pictures of {text!r}. Try another prompt.")


def attempt_seeds(seed: int) -> list[int]:
    """The seed of each attempt at a picture. The first is `seed`."""
    later = np.random.default_rng(int(seed) % 2**63).integers(2**63, size=ATTEMPTS - 1)
    return [seed, *later.tolist()]


def blanked(output: object) -> list[int]:
    """The numbers of the pictures that were blanked in a pipeline's output. Most pipelines have no checker."""
    flags = getattr(output, "nsfw_content_detected", None) or ()
    return [number for number, flag in enumerate(flags) if flag]
