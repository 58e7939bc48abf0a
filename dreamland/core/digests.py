"""Digests of files' contents, which tell whether an input or an output is still what it was."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import xxhash
from tqdm import tqdm

READ_WHOLE = 8 * 2**30  # bytes in one input; past this, reading it all would hold up every start
_SAMPLE = 2**16  # bytes from the start, the middle and the end of each file of a larger input
_BLOCK = 2**20
_MODEL_SUFFIXES = (".safetensors", ".bin", ".json")


def file_digest(path: Path) -> str:
    """Sixteen hexadecimal digits that change with any byte of the file."""
    digest = xxhash.xxh3_64()
    with path.open("rb") as file:
        while block := file.read(_BLOCK):
            digest.update(block)
    return digest.hexdigest()


def _sampled_digest(path: Path) -> str:
    size = path.stat().st_size
    digest = xxhash.xxh3_64(str(size).encode())
    with path.open("rb") as file:
        for start in (0, size // 2, max(size - _SAMPLE, 0)):
            file.seek(start)
            digest.update(file.read(_SAMPLE))
    return digest.hexdigest()


def input_digest(paths: Iterable[Path]) -> str:
    """A digest of files' contents, in order. Their names and dates do not count, so an input may be moved."""
    paths = list(paths)
    is_large = sum(path.stat().st_size for path in paths) > READ_WHOLE
    digest_of = _sampled_digest if is_large else file_digest
    digest = xxhash.xxh3_128()
    for path in tqdm(paths, "Reading the inputs", unit="file", delay=2, leave=False):
        digest.update(digest_of(path).encode())
    return digest.hexdigest()


def model_files(source: object) -> list[Path]:
    """The weights and configurations that a model's path names, or the paths among a dict of its options.

    A hub id and a model that is already loaded name none.
    """
    if isinstance(source, Mapping):
        return [path for value in source.values() for path in model_files(value)]
    # Unlike Path.exists, this does not raise for text that could not be a path, such as a long prompt.
    if not isinstance(source, str | os.PathLike) or not os.path.exists(source):  # noqa: PTH110
        return []
    root = Path(source)
    if root.is_file():
        return [root]
    files = [path for path in root.rglob("*") if path.suffix in _MODEL_SUFFIXES and path.is_file()]
    # Only JSON that configures a model counts, since scores and the like come and go beside the weights.
    files = [path for path in files if path.suffix != ".json" or "config" in path.name]
    return sorted(path for path in files if not any(part.startswith(".") for part in path.relative_to(root).parts))
