"""Output files that are whole or absent, whenever the writer is stopped."""

import io
import json
import os
import subprocess
import uuid
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any, Protocol

import imageio_ffmpeg
import numpy as np
from PIL import Image

PathLike = str | os.PathLike[str]
CHECKPOINT_SECONDS = 60.0  # between a trainer's saves, so that stopping it loses little


class Owner(Protocol):
    """What has a say in every file that this process writes below a folder. `folders.OutputFolder` is one."""

    def scratch_folder(self, target: Path) -> Path:
        """Where to write `target` until it is whole."""

    def admit(self, scratch: Path, target: Path) -> bool:
        """Whether `scratch` is to be moved to `target`. Raises `ValueError` if that would destroy something."""


OWNERS: dict[Path, Owner] = {}  # of the output folders that are open in this process, by absolute path


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which replaces `path` if the block ends without an error.

    The file gets the mode that the umask gives, whatever its writer chose. Below an open `OutputFolder`, it enters that
    folder's record, and replaces only a file that the record has.
    """
    target = Path(path).absolute()
    target.parent.mkdir(parents=True, exist_ok=True)
    owner = next((OWNERS[folder] for folder in target.parents if folder in OWNERS), None)
    folder = owner.scratch_folder(target) if owner else target.parent
    scratch = folder / f".{uuid.uuid4().hex}{target.suffix}"
    try:
        scratch.touch()
        usual_mode = scratch.stat().st_mode
        yield scratch
        if scratch.stat().st_mode != usual_mode:
            scratch.chmod(usual_mode)
        if owner is None or owner.admit(scratch, target):
            scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_bytes(path: PathLike, content: bytes) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def write_json(path: PathLike, value: Any) -> None:
    write_bytes(path, f"{json.dumps(value, indent=2)}\n".encode())


def read_text(path: Path, limit: int) -> str:
    """JSON text of up to `limit` bytes, in any encoding that JSON may have."""
    if path.stat().st_size > limit:
        raise ValueError(f"{path} is larger than the limit of {limit >> 20} MiB.")
    content = path.read_bytes()
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeError as error:
        raise ValueError(f"{path} is not UTF-8 text. Save it as that. ({error})") from None


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(merged := dict(pairs)) < len(pairs):
        raise ValueError(f"the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} is used twice")
    return merged


def read_json(path: Path, limit: int = 2**31, unique: bool = False) -> Any:
    """If keys must be `unique`, a repeated one is an error, where it would otherwise replace the first."""
    text = read_text(path, limit)
    try:
        return json.loads(text, object_pairs_hook=_unique if unique else None)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from error


def encoded(picture: np.ndarray, kind: str = "png", **options: Any) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(picture).save(buffer, kind, **options)
    return buffer.getvalue()


def frame_png(frame: np.ndarray) -> bytes:
    """A drawn frame or one of its layers, losslessly. A search for repeats would take most of the time to no gain."""
    return encoded(frame, compress_type=zlib.Z_RLE)


def write_image(path: PathLike, image: np.ndarray) -> None:
    with atomic(path) as scratch:
        Image.fromarray(image).save(scratch)


@contextmanager
def video_writer(path: PathLike, size: tuple[int, int], fps: float) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that appends a uint8 RGB frame of `size` (height, width) to an H.264 video.

    Raises:
        OSError: ffmpeg failed, as it does on a full disk. Nothing is left at `path`, or the earlier file is.
    """
    # imageio's own writer never looks at how ffmpeg ended.
    with (
        atomic(path) as scratch,
        subprocess.Popen(_ffmpeg_command(scratch, size, fps), stdin=subprocess.PIPE, stderr=subprocess.PIPE) as ffmpeg,
    ):

        def finish() -> None:
            complaint = ffmpeg.communicate()[1].decode(errors="replace").strip()
            if ffmpeg.returncode or complaint:
                raise OSError(f"ffmpeg could not write {path}: {complaint or f'status {ffmpeg.returncode}'}")

        def write(frame: np.ndarray) -> None:
            assert ffmpeg.stdin
            try:
                ffmpeg.stdin.write(frame.tobytes())
            except BrokenPipeError:
                finish()
                raise

        try:
            yield write
        except BaseException:
            if ffmpeg.returncode is None:
                ffmpeg.kill()
                ffmpeg.communicate()
            raise
        finish()


def _ffmpeg_command(target: Path, size: tuple[int, int], fps: float) -> list[str]:
    height, width = size
    return [
        imageio_ffmpeg.get_ffmpeg_exe(),
        *("-y", "-xerror", "-loglevel", "error"),
        *("-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{width}x{height}"),
        *("-r", str(Fraction(fps).limit_denominator(1001)), "-i", "-"),
        *("-vf", f"scale={width + width % 2}:{height + height % 2}"),  # yuv420p needs even sides
        *("-vcodec", "libx264", "-pix_fmt", "yuv420p", "-crf", "10"),
        *("-preset", "veryfast"),  # a third of the default's time, for about the same size and quality
        str(target),
    ]
