"""ResNet-18's layout with eight random channels."""

import safetensors.torch
import torch


def save(folder):
    torch.manual_seed(0)
    shapes = {("conv1", "bn1"): (8, 3, 7, 7)}
    for layer in (1, 2, 3, 4):
        for block in (f"layer{layer}.0", f"layer{layer}.1"):
            shapes |= {(f"{block}.conv{n}", f"{block}.bn{n}"): (8, 8, 3, 3) for n in (1, 2)}
        if layer > 1:
            shapes[f"layer{layer}.0.downsample.0", f"layer{layer}.0.downsample.1"] = (8, 8, 1, 1)
    weights = {}
    for (convolution, norm), shape in shapes.items():
        weights[f"{convolution}.weight"] = torch.nn.init.kaiming_normal_(torch.empty(shape))
        for name, value in {"weight": 1.0, "bias": 0.0, "running_mean": 0.0, "running_var": 1.0}.items():
            weights[f"{norm}.{name}"] = torch.full((8,), value)
    safetensors.torch.save_file(weights, folder / "model.safetensors")
    return folder / "model.safetensors"
