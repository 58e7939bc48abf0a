"""An OpenAI-compatible chat endpoint."""

import json
import os
import time
import urllib.request
from collections.abc import Sequence
from http.client import HTTPException
from urllib.error import HTTPError

import numpy as np
import xxhash

from dreamland.jobs.pages import data_url

KEY_VARIABLE = "DREAMLAND_VLM_KEY"  # not OPENAI_API_KEY, which would then go to any server that a user names
WAITS = (0.5, 1.0, 2.0, 4.0, 8.0)  # s before each new try
_TIMEOUT, _MAX_REPLY_BYTES = 120, 2**20


def _post(request: urllib.request.Request) -> bytes:
    """Try again after a dropped connection, a rate limit or a server's error, as late as the server asks."""
    waits = list(WAITS)
    while True:
        try:
            with urllib.request.urlopen(request, timeout=_TIMEOUT) as response:
                return response.read(_MAX_REPLY_BYTES)
        except (OSError, HTTPException) as error:
            status = error.code if isinstance(error, HTTPError) else 500
            if not waits or (status < 500 and status not in (408, 429)):
                raise
            asked = error.headers.get("Retry-After", "") if isinstance(error, HTTPError) else ""
            time.sleep(max(waits.pop(0), min(int(asked), _TIMEOUT) if asked.isdecimal() else 0))


class RemoteVlm:
    """`endpoint` is the base URL, such as http://localhost:8000/v1."""

    def __init__(self, endpoint: str, model: str) -> None:
        if not endpoint.startswith(("http://", "https://")):
            raise ValueError("An endpoint must start with http:// or https://.")
        self._url, self.name = endpoint.rstrip("/").removesuffix("/chat/completions") + "/chat/completions", model
        self.settings = {"endpoint": xxhash.xxh3_64_hexdigest(self._url.encode())}  # a URL may hold a secret

    def ask(self, text: str, images: Sequence[np.ndarray] = ()) -> str:
        content = [
            *({"type": "image_url", "image_url": {"url": data_url(image)}} for image in images),
            {"type": "text", "text": text},
        ]
        body = {"model": self.name, "messages": [{"role": "user", "content": content}], "temperature": 0}
        request = urllib.request.Request(self._url, json.dumps(body).encode(), {"Content-Type": "application/json"})
        if key := os.environ.get(KEY_VARIABLE, "").strip():
            request.add_unredirected_header("Authorization", f"Bearer {key}")
        try:
            return str(json.loads(_post(request))["choices"][0]["message"]["content"] or "")
        except (OSError, HTTPException) as error:
            raise OSError(
                f"The endpoint failed ({error}). Check its URL, the model's name and {KEY_VARIABLE}."
            ) from error
        except (LookupError, TypeError, ValueError, RecursionError) as error:
            raise ValueError(f"The endpoint's reply is not a chat completion ({type(error).__name__}).") from None
