"""Loading diffusers' pipelines, by hub id or from a folder, onto a device that can hold them."""

import hashlib
import json
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import diffusers
import huggingface_hub
import psutil
import safetensors
import torch
import xxhash

from dreamland.core import checks
from dreamland.core.errors import ModelError
from dreamland.core.hub import explained
from dreamland.core.outputs import PathLike
from dreamland.renderers.devices import resolve_device
from dreamland.renderers.families import FLUX_DEPTH, FLUX_FILL

# Weights in the largest part and in the rest, so that a machine that is too small is told before a 34 GB download.
_PUBLISHED = dict.fromkeys((FLUX_DEPTH, FLUX_FILL), (11.9e9, 4.9e9))
_HEADROOM = 1.1
_DTYPES = ("float32", "bfloat16", "float16")
_ADVICE = 'Use a larger GPU, a smaller model (renderer="sd15" takes about 3 GB), or renderer="realtime".'


def free_bytes(device: str) -> int:
    return psutil.virtual_memory().available if device == "cpu" else torch.cuda.mem_get_info(device)[0]


def _weight_counts(folder: Path) -> list[float]:
    """The number of weights in each part of a pipeline. Variants, such as `model.fp16.safetensors`, are not loaded."""
    counts: dict[Path, float] = {}
    for path in folder.glob("*/*.safetensors"):
        if len(path.suffixes) == 1:
            with safetensors.safe_open(path, "pt") as file:
                shapes = [file.get_slice(name).get_shape() for name in file.keys()]  # noqa: SIM118
            counts[path.parent] = counts.get(path.parent, 0) + sum(map(math.prod, shapes))
    return list(counts.values())


class Loader:
    """Loads the parts of one stage, and sums up all that it loaded in `fingerprint`."""

    def __init__(self, device: str, dtype: str | None, half: str = "bfloat16") -> None:
        self.device = resolve_device(device)
        name = checks.choice("dtype", dtype or ("float32" if self.device == "cpu" else half), _DTYPES)
        self.dtype: torch.dtype = getattr(torch, name)
        self._digest = xxhash.xxh3_128(f"{diffusers.__version__} {name}".encode())
        self._counts: list[float] = []

    def fingerprint(self, *settings: object) -> str:
        return f"diffusion {self._digest.hexdigest()} {json.dumps(settings)}"

    def note(self, *paths: Path) -> None:
        for path in paths:
            with path.open("rb") as file:
                self._digest.update(hashlib.file_digest(file, xxhash.xxh3_128).digest())  # type: ignore[arg-type]

    def file(self, source: PathLike, name: str, revision: str | None = None) -> Path:
        """One file of a model."""
        with explained(str(source)):
            path = Path(source) / name
            if not Path(source).is_dir():
                path = Path(huggingface_hub.hf_hub_download(str(source), name, revision=revision))
            self.note(path)
        return path

    def part(self, kind: Any, source: PathLike, revision: str | None = None) -> Any:
        """A model that is published apart from its pipeline."""
        self.file(source, "config.json", revision)
        folder = self.file(source, "diffusion_pytorch_model.safetensors", revision).parent
        with explained(str(source)):
            model = kind.from_pretrained(folder, dtype=self.dtype, use_safetensors=True)
        self._counts.append(model.num_parameters())
        return model

    def _fits_whole(self, source: str, counts: Sequence[float]) -> bool:
        """Whether the device can hold every part at once. If not, a GPU must hold the largest, and the host all."""
        largest, total = (size * self.dtype.itemsize * _HEADROOM for size in (max(counts, default=0), sum(counts)))
        if total <= free_bytes(self.device):
            return True
        if self.device != "cpu" and largest <= free_bytes(self.device) and total <= free_bytes("cpu"):
            return False
        raise ModelError(
            f"{source} is too large: in {self.dtype} it takes {total / 1e9:.3g} GB, and {self.device} has "
            f"{free_bytes(self.device) / 1e9:.3g} GB free. {_ADVICE}"
        )

    def pipeline(self, kind: Any, source: PathLike, revision: str | None = None, **parts: Any) -> Any:
        """A pipeline on the host, to be changed as needed and then given to `place`."""
        self._source = source = str(source)
        self._fits_whole(source, _PUBLISHED.get(source, ()))
        with explained(source):
            given = Path(source).is_dir()
            folder = Path(source if given else kind.download(source, revision=revision, use_safetensors=True))
            counts = self._counts + _weight_counts(folder)
        self._whole = self._fits_whole(source, counts)
        with explained(source):
            pipeline = kind.from_pretrained(folder, dtype=self.dtype, use_safetensors=True, **parts)
        self.note(*sorted(path for path in folder.glob("[!.]*/*") if path.suffix in (".safetensors", ".json", ".txt")))
        pipeline.set_progress_bar_config(leave=False, delay=5)
        _encode_to_the_mean(pipeline.vae)
        return pipeline

    def place(self, pipeline: Any) -> Any:
        with self.running():
            if self._whole:
                pipeline.to(self.device)
            else:
                pipeline.enable_model_cpu_offload(device=self.device)
        return pipeline

    @contextmanager
    def running(self) -> Iterator[None]:
        """Leave the user's random stream as it was, and explain running out of memory."""
        try:
            with torch.no_grad(), torch.random.fork_rng([] if self.device == "cpu" else [self.device]):
                yield
        except torch.OutOfMemoryError as error:
            raise ModelError(f"{self._source} ran out of memory. Lower its `batch`. {_ADVICE}") from error


def _encode_to_the_mean(vae: Any) -> None:
    """SD3's pipeline samples its condition's latents with no seed, so a frame would not repeat."""
    encode = vae.encode

    def encode_exactly(*arguments: Any, **keywords: Any) -> Any:
        output = encode(*arguments, **keywords)
        output[0].std = torch.zeros_like(output[0].std)
        return output

    vae.encode = encode_exactly


def noise_sources(seeds: Sequence[int]) -> list[torch.Generator]:
    """One for each frame, on the host, so that its noise depends on neither its batch nor the device."""
    return [torch.Generator().manual_seed(int(seed) % 2**63) for seed in seeds]
