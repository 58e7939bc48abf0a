"""Generated frames, kept in memory and on disk under a hash of all that determines them."""

import sqlite3
import warnings
from pathlib import Path

import cachetools
import diskcache
import numpy as np
import xxhash

from dreamland.core import checks
from dreamland.core.outputs import PathLike
from dreamland.world.layers import Layers

VERSION = 1
_DIGEST_BYTES = 16
_DISK_ERRORS = (sqlite3.Error, OSError, diskcache.Timeout)


def frame_key(fingerprint: str, layers: Layers, preserved: np.ndarray, prompt: str, seed: int) -> bytes:
    """A hash of the generator and its whole input. The scene, the poses and the camera enter through the layers."""
    digest = xxhash.xxh3_128(ascii((fingerprint, prompt, int(seed), layers.image.shape)).encode())
    for array in (layers.image, layers.depth, layers.semantic, layers.instance, preserved):
        digest.update(np.ascontiguousarray(array).data)
    return digest.digest()


class _RowsOnly(diskcache.Disk):
    """Values are bytes in the database's rows. Whatever a row says, nothing is unpickled and no other file touched."""

    def store(self, value: bytes, read: bool, key: object = None) -> tuple:
        return 0, diskcache.core.MODE_RAW, None, value

    def fetch(self, mode: int, filename: str, value: object, read: bool) -> bytes:
        return value if isinstance(value, bytes) else b""

    def remove(self, file_path: str) -> None:
        pass


class FrameCache:
    """Two bounded tiers. A damaged or full disk costs only misses.

    Args:
        folder: where the disk tier lies. Any number of processes may share it.
        memory_bytes: the memory tier's bound; the least recently used frames go first.
        disk_bytes: the disk tier's bound; the oldest frames go first.
    """

    def __init__(
        self, folder: PathLike | None = None, memory_bytes: int = 256 * 2**20, disk_bytes: int = 8 * 2**30
    ) -> None:
        self.hits = 0
        self.misses = 0
        self._settings = (
            folder,
            checks.integer("memory_bytes", memory_bytes, 0),
            checks.integer("disk_bytes", disk_bytes, 1),
        )
        self._memory: cachetools.LRUCache[bytes, bytes] = cachetools.LRUCache(memory_bytes, len)
        self._disk: diskcache.Cache | None = None
        self._warned = False
        self.enabled = folder is not None or memory_bytes > 0
        if folder is not None:
            self._folder = Path(folder).expanduser().absolute() / f"frames-v{VERSION}"
            self._folder.mkdir(parents=True, exist_ok=True)
            try:
                self._disk = diskcache.Cache(
                    str(self._folder), timeout=5, disk=_RowsOnly, size_limit=disk_bytes, cull_limit=4
                )
            except (*_DISK_ERRORS, TypeError, ValueError) as error:
                self._complain(error)

    def __deepcopy__(self, memo: dict) -> "FrameCache":
        return self  # Gymnasium copies an env's keywords into its spec

    def __reduce__(self) -> tuple:
        return FrameCache, self._settings  # another process shares the disk tier

    def _complain(self, error: Exception) -> None:
        if not self._warned:
            self._warned = True
            message = f"The frame cache in {self._folder} failed ({error!r}), so frames are generated again."
            warnings.warn(f"{message} If the disk is not full, delete that folder.", stacklevel=2)

    def get(self, key: bytes) -> bytes | None:
        """The pixels kept under a `frame_key`, or None if they are absent or damaged."""
        pixels = self._memory.get(key)
        if pixels is None and self._disk is not None:
            try:
                entry = self._disk.get(key, b"")
            except _DISK_ERRORS as error:
                self._complain(error)
                return None
            digest = entry[:_DIGEST_BYTES]
            stored = entry[_DIGEST_BYTES:]
            if digest == xxhash.xxh3_128_digest(key + stored):
                pixels = stored
                self._remember(key, pixels)
        return pixels

    def _remember(self, key: bytes, pixels: bytes) -> None:
        if len(pixels) <= self._memory.maxsize:
            self._memory[key] = pixels

    def put(self, key: bytes, pixels: bytes) -> None:
        """Keep a frame's pixels in both tiers."""
        self._remember(key, pixels)
        if self._disk is not None:
            try:
                self._disk.set(key, xxhash.xxh3_128_digest(key + pixels) + pixels)
            except _DISK_ERRORS as error:
                self._complain(error)

    def close(self) -> None:
        """Release the database, which opens again if it is used."""
        if self._disk is not None:
            self._disk.close()


CacheChoice = FrameCache | PathLike | bool | None


def choose_cache(cache: CacheChoice, slow: bool) -> FrameCache:
    """The cache that `cache=` names. None means one in memory if the generator is `slow`."""
    if isinstance(cache, FrameCache):
        return cache
    if cache is None:
        cache = slow
    if isinstance(cache, bool):
        return FrameCache() if cache else FrameCache(memory_bytes=0)
    if not isinstance(cache, str | Path) or not cache:
        raise ValueError(f"cache must be a folder, True, False, None or a FrameCache, not {cache!r}.")
    return FrameCache(cache)
