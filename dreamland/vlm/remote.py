"""An OpenAI-compatible chat endpoint, through the `openai` client."""

import json
import os
import re
import textwrap
import warnings
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import openai
import xxhash
from openai.types.chat import ChatCompletionContentPartParam

import dreamland
from dreamland.core import checks
from dreamland.jobs.pages import data_url
from dreamland.vlm.errors import CutOff, Refusal
from dreamland.vlm.thinking import without_thinking

KEY_VARIABLE = "DREAMLAND_VLM_KEY"  # not OPENAI_API_KEY, which would then go to any server that a user names
RETRIES = 5  # after a dropped connection, a rate limit or a server's error
TOKEN_CAPS = (1024, 4096, 16384)  # by default; a model that spends one on thinking is given the next
_ROUTE = "/chat/completions"
_BAD_REQUEST = (400, 422)
_FILTER_CODES = ("content_filter", "content_policy_violation")
_OTHER_CAP_NAME = re.compile(r"max_completion_tokens|(?:unsupported|unknown|unrecognized).*max_tokens", re.IGNORECASE)
_MAX_SHOWN = 500  # characters of a server's words


class _Client(openai.OpenAI):
    """A client that sends none of the user's settings for OpenAI itself."""

    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        # The library's own would hold OPENAI_ORG_ID, OPENAI_PROJECT_ID and all of OPENAI_CUSTOM_HEADERS.
        return {
            "Accept": "application/json",
            "Content-Type": "application/json",
            "User-Agent": f"dreamland/{dreamland.__version__} {self.user_agent}",
        }


class _Completion(NamedTuple):
    text: str
    cut_off: bool  # by the token cap, which thinking had used some of


def _error_message(error: object) -> str:
    """The words in the body of a server's error, which may be JSON of several shapes, or plain text."""
    if isinstance(error, list) and error:
        return _error_message(error[0])
    if isinstance(error, dict):
        for key in ("error", "message"):
            if error.get(key):
                return _error_message(error[key])
    return str(error or "")


class RemoteVlm:
    """A model that a server runs. Several threads may ask it at once.

    Args:
        endpoint: The base URL, such as http://localhost:8000/v1. Its query, if any, goes with every request.
        model: The name by which the server knows the model.
        max_tokens: The most tokens in a reply, thinking included. By default it rises through `TOKEN_CAPS` as needed.

    Attributes:
        settings: What a resumed run must share with the one that it continues.
    """

    def __init__(self, endpoint: str, model: str, max_tokens: int | None = None) -> None:
        url = urlsplit(endpoint.strip())
        if url.scheme not in ("http", "https") or not url.hostname:
            raise ValueError("An endpoint must start with http:// or https://, and then name a host.")
        path = url.path.rstrip("/").removesuffix(_ROUTE)
        query = dict(parse_qsl(url.query, keep_blank_values=True))
        self.name = model
        # A URL may hold a secret, so only its hash is stored.
        self.settings = {"endpoint": xxhash.xxh3_64_hexdigest(url._replace(path=path + _ROUTE).geturl().encode())}

        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise ValueError(f"{KEY_VARIABLE} has a line break or another character that no key has.")
        self._headers: dict[str, str | openai.Omit] = {}
        if not self._key:
            self._headers["Authorization"] = openai.omit
        elif "api-version" in query:
            self._headers["api-key"] = self._key  # where Azure looks for it
        self._client = _Client(
            api_key=self._key or "never sent",  # without one, the library would take OPENAI_API_KEY
            base_url=url._replace(path=path, query="", fragment="").geturl(),
            default_query=query,
            max_retries=RETRIES,
            http_client=openai.DefaultHttpxClient(follow_redirects=False),  # pictures go only where the user said
        )

        self._caps: Sequence[int] = TOKEN_CAPS if max_tokens is None else [checks.integer("max_tokens", max_tokens, 1)]
        # The older name comes first: a server that wants the newer says so, but many ignore the newer in silence.
        self._cap_name = "max_tokens"
        self._takes_temperature = True

    def ask(self, text: str, images: Sequence[np.ndarray] = ()) -> str:
        """The model's reply about uint8 RGB pictures (H, W, 3).

        Raises:
            Refusal: The model or a content filter declined.
            CutOff: The model spent the largest token cap on thinking.
            OSError: The server could not be reached, or answered with an error.
        """
        content: list[ChatCompletionContentPartParam] = [
            {"type": "image_url", "image_url": {"url": data_url(image)}} for image in images
        ]
        content.append({"type": "text", "text": text})
        try:
            return self._reply(content)
        except openai.APIStatusError as error:
            raise self._explained(error) from None
        except openai.APIError as error:
            cause = self._shown(str(error.__cause__ or error))
            raise OSError(f"The endpoint did not answer ({cause}). Check its URL.") from None

    def _reply(self, content: list[ChatCompletionContentPartParam]) -> str:
        """Ask with ever larger token caps, until thinking leaves room for the reply."""
        cap, *larger_caps = self._caps
        completion = self._complete(content, cap)
        while completion.cut_off and larger_caps:
            try:
                completion = self._complete(content, larger_caps[0])
            except openai.BadRequestError:  # more than the model's context holds
                break
            if not completion.cut_off:
                self._caps = tuple(larger_caps)  # so that later questions are not paid for twice
            cap = larger_caps.pop(0)
        if completion.cut_off and not without_thinking(completion.text):
            raise CutOff(f"{self.name} spent all {cap} of its tokens on thinking. Raise --max-tokens.")
        return completion.text

    def _complete(self, content: list[ChatCompletionContentPartParam], cap: int) -> _Completion:
        """One completion. A parameter that the server rejects is changed, for this request and all later ones."""
        while True:
            parameters = {self._cap_name: cap}
            if self._takes_temperature:
                parameters["temperature"] = 0
            try:
                response = self._client.chat.completions.with_raw_response.create(
                    model=self.name,
                    messages=[{"role": "user", "content": content}],
                    extra_body=parameters,
                    extra_headers=self._headers,
                )
            except openai.APIStatusError as error:
                complaint = error.response.text if error.status_code in _BAD_REQUEST else ""
                if "temperature" in parameters and "temperature" in complaint.lower():
                    warnings.warn(f"{self.name} rejects a temperature of 0, so its replies may vary.", stacklevel=1)
                    self._takes_temperature = False
                elif "max_tokens" in parameters and _OTHER_CAP_NAME.search(complaint):
                    self._cap_name = "max_completion_tokens"
                else:
                    raise
            else:
                return self._read(response.text)

    def _read(self, body: str) -> _Completion:
        """Read the body of a response whose status was a success. Some gateways put an error there."""
        try:
            completion = json.loads(body)
            choice = completion["choices"][0]
            finish_reason = choice.get("finish_reason")
            message = choice.get("message") or {}
            text = message.get("content") or ""
            if not isinstance(text, str):  # a list of parts, of which some may be thinking
                text = "".join(part["text"] for part in text if part["type"] == "text")
            refusal = message.get("refusal")
            token_counts = (completion.get("usage") or {}).get("completion_tokens_details") or {}
            thinking = token_counts.get("reasoning_tokens") or message.get("reasoning_content")
        except (LookupError, TypeError, AttributeError, ValueError, RecursionError):
            raise ValueError(f"The endpoint's reply is not a chat completion: {self._shown(body)}") from None
        if refusal or finish_reason in ("content_filter", "refusal"):
            raise Refusal(f"{self.name} refused: {self._shown(str(refusal or 'a content filter stopped its reply.'))}")
        if finish_reason == "error" or not (message or finish_reason):
            raise OSError(f"The endpoint failed while replying: {self._shown(_error_message(choice))}")
        thought = bool(thinking) or not text.strip() or without_thinking(text) != text.strip()
        return _Completion(text, cut_off=finish_reason == "length" and thought)

    def _explained(self, error: openai.APIStatusError) -> Exception:
        """The error to show a user, with the server's own message."""
        message = self._shown(_error_message(error.body)) or error.response.reason_phrase
        if error.code in _FILTER_CODES:
            return Refusal(f"{self.name} refused: {message}")
        advice = ""
        if error.status_code in (401, 403):
            advice = f"\nCheck the key in {KEY_VARIABLE}." if self._key else f"\nPut its key in {KEY_VARIABLE}."
        elif error.status_code in (404, 405):
            advice = "\nCheck its URL, which often ends in /v1, and the model's name."
        elif error.response.has_redirect_location:
            advice = f"\nIt redirects to {self._shown(error.response.headers['Location'])}. If you trust that, name it."
        return OSError(f"The endpoint failed with status {error.status_code}: {message}{advice}")

    def _shown(self, text: str) -> str:
        """A server's words as one short line, with no control characters and without the key."""
        if self._key:
            text = re.sub(rf"(?<!\w){re.escape(self._key)}(?!\w)", "[the key]", text)
        printable = "".join(character if character.isprintable() else " " for character in text[: 10 * _MAX_SHOWN])
        return textwrap.shorten(printable, _MAX_SHOWN)
