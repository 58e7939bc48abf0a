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


@contextmanager
def explained(source: str) -> Iterator[None]:
    """Turn a failure to load `source` into a `ModelError`. Nothing else is loaded in its place."""
    errors = checks.require("huggingface_hub.errors", "diffusion")
    try:
        yield
    except (OSError, ValueError, SafetensorError, errors.HfHubHTTPError) as error:
        if Path(source).is_dir():
            advice = "Check that the folder is a whole copy of the model, with safetensors weights."
        elif any(isinstance(cause, errors.GatedRepoError) for cause in _causes(error)):
            advice = f"It is gated: accept its licence at https://huggingface.co/{source}, then run `hf auth login`."
        else:
            advice = (
                "It is not a folder, and the hub did not give it. Check the name and the connection, or fetch it "
                f"elsewhere with `hf download {source} --local-dir FOLDER` and give that folder."
            )
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(f"Cannot load the model {source}. {advice} ({cause})") from error
