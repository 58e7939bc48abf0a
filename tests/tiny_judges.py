"""Photos and judges for an evaluation that needs no download."""

import numpy as np
import safetensors.torch
import torchvision
import transformers
from helpers import RENDERER, street_shots
from PIL import Image

from dreamland.evaluation import cities, features, judges, panel
from dreamland.renderers.realtime.weights_file import GROUP_OF


def save_photos(folder):
    """Three labelled photos to fit to, and three held out."""
    layers = RENDERER.draw(street_shots("suburb", range(0, 60, 10), (36, 64)))
    for number, name in enumerate(["train"] * 3 + ["val"] * 3):
        for part, picture in (("images", layers.image), ("labels", np.array(GROUP_OF, np.uint8)[layers.semantic])):
            (folder / name / part).mkdir(parents=True, exist_ok=True)
            Image.fromarray(picture[number]).save(folder / name / part / f"{number}.png")
    return folder


def use_tiny_dino(monkeypatch, folder):
    config = transformers.Dinov2Config(hidden_size=24, num_hidden_layers=1, num_attention_heads=1)
    transformers.Dinov2Model(config).save_pretrained(folder / "dino")
    monkeypatch.setattr(panel, "Dino", lambda device: judges.Dino(device, str(folder / "dino")))


def use_random_resnet(monkeypatch, folder):
    path = folder / "resnet.safetensors"
    safetensors.torch.save_file(torchvision.models.resnet18().state_dict(), path)
    monkeypatch.setattr(cities, "ResNetFeatures", lambda: features.ResNetFeatures(str(path)))
