"""Published models, by hub id or from a folder: when one will not load or fit, say what to do."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError

from dreamland.core import checks
from dreamland.core.errors import ModelError


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _advice(source: str, error: Exception) -> str:
    if Path(source).is_dir():
        return "Check that the folder is a whole copy of the model, with safetensors weights."
    gated = checks.require("huggingface_hub.errors", "diffusion").GatedRepoError
    if any(isinstance(cause, gated) for cause in _causes(error)):
        return f"It is gated: accept its licence at https://huggingface.co/{source}, then run `hf auth login`."
    return (
        "It is not a folder, and the hub did not give it. Check the name and the connection, or fetch it "
        f"elsewhere with `hf download {source} --local-dir FOLDER` and give that folder."
    )


@contextmanager
def explained(source: str, advice: str | None = None) -> Iterator[None]:
    """Turn a failure to load a model into a `ModelError`. Nothing else is loaded in its place.

    Args:
        source: its hub id or folder.
        advice: what to do, for a model that fetches its own files and so cannot be given as a folder.
    """
    errors = checks.require("huggingface_hub.errors", "diffusion")
    try:
        yield
    except (OSError, ValueError, SafetensorError, errors.HfHubHTTPError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(f"Cannot load the model {source}. {advice or _advice(source, error)} ({cause})") from error
