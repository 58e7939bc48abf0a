"""The endpoint client, against loopback servers that behave as hosted ones are documented to."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest

from dreamland.vlm import CutOff, Refusal, ask_or_warn, load_vlm


def said(text, finish_reason="stop", **message):
    return 200, {"choices": [{"message": {"content": text, **message}, "finish_reason": finish_reason}]}


def failed(status, message, **details):
    return status, {"error": {"message": message, **details}}


@pytest.fixture
def endpoint(request, monkeypatch):
    """Starts a server. `answer` maps a request's JSON to a status and a body. Returns its URL and its requests."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("DREAMLAND_VLM_KEY", raising=False)

    def start(answer, **response_headers):
        requests = []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                requests.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
                status, reply = answer(body)
                self.send_response(status)
                for name, value in {"Retry-After-Ms": "1", **response_headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write((reply if isinstance(reply, str) else json.dumps(reply)).encode())

            def log_message(self, *_):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        request.addfinalizer(server.server_close)
        request.addfinalizer(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}", requests

    return start


def test_a_request_has_the_picture_a_token_cap_and_our_name(endpoint):
    url, requests = endpoint(lambda body: said("B"))
    assert load_vlm("m", url).ask("Which?", [np.zeros((2, 2, 3), np.uint8)]) == "B"
    load_vlm("m", url, max_tokens=7).ask("Which?")
    first, second = requests
    picture, text = first.body["messages"][0]["content"]
    assert picture["image_url"]["url"].startswith("data:image/png;base64,") and text["text"] == "Which?"
    assert (first.body["temperature"], first.body["max_tokens"], second.body["max_tokens"]) == (0, 1024, 7)
    assert first.headers["User-Agent"].startswith("dreamland/")


@pytest.mark.parametrize("key", ["", "ours"])
def test_the_users_settings_for_openai_are_never_sent(endpoint, monkeypatch, key):
    url, requests = endpoint(lambda body: said("B"))
    other_url, other_requests = endpoint(lambda body: said("C"))
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID", "WEBHOOK_SECRET", "API_VERSION"):
        monkeypatch.setenv(f"OPENAI_{name}", "theirs")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: theirs\nAuthorization: Bearer theirs\nUser-Agent: theirs")
    monkeypatch.setenv("OPENAI_BASE_URL", other_url)
    monkeypatch.setenv("DREAMLAND_VLM_KEY", key)
    assert load_vlm("m", url).ask("Which?") == "B"
    (request,) = requests
    assert "theirs" not in f"{request.path} {request.headers} {request.body}" and not other_requests
    assert request.headers["Authorization"] == ("Bearer ours" if key else None)


@pytest.mark.parametrize("ending", ["", "/", "/chat/completions"])
def test_a_urls_query_stays_at_its_end(endpoint, monkeypatch, ending):
    url, requests = endpoint(lambda body: said("B"))
    monkeypatch.setenv("DREAMLAND_VLM_KEY", "ours")
    load_vlm("m", f"{url}/openai/deployments/m{ending}?api-version=2024-10-21").ask("Which?")
    assert requests[0].path == "/openai/deployments/m/chat/completions?api-version=2024-10-21"
    assert requests[0].headers["api-key"] == "ours"


def test_a_redirect_is_reported_and_not_followed(endpoint):
    other_url, other_requests = endpoint(lambda body: said("B"))
    url, _ = endpoint(lambda body: (307, ""), Location=other_url)
    with pytest.raises(OSError, match=f"redirects to {other_url}"):
        load_vlm("m", url).ask("Which?")
    assert not other_requests


def test_parameters_that_a_model_rejects_are_changed_once(endpoint):
    def answer(body):
        if "max_tokens" in body:
            return failed(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if "temperature" in body:
            return failed(400, "Unsupported value: only the default (1) is supported.", param="temperature")
        return said("B")

    url, requests = endpoint(answer)
    vlm = load_vlm("m", url)
    with pytest.warns(UserWarning, match="temperature of 0"):
        assert [vlm.ask("Which?"), vlm.ask("And now?")] == ["B", "B"]
    assert len(requests) == 4 and requests[-1].body["max_completion_tokens"] == 1024


@pytest.mark.parametrize(
    ("response", "shown", "tries"),
    [
        (failed(400, "This model takes no images."), "400: This model takes no images.", 1),
        (failed(400, "max_tokens is too large."), "max_tokens is too large", 1),
        (failed(401, "Wrong key: s3cret\x1b[2J"), r"401: Wrong key: \[the key\] \[2J\s+.*DREAMLAND_VLM_KEY", 1),
        ((404, [{"error": {"message": "No such model."}}]), "404: No such model.", 1),
        ((403, "error code: 1010"), "403: error code: 1010", 1),
        ((422, {"detail": "Bad field."}), "Bad field.", 1),
        (failed(503, "Overloaded."), "503: Overloaded.", 6),
        (failed(200, "No credit."), "not a chat completion.*No credit.", 1),
        ((200, "<html>Sign in</html>"), "not a chat completion.*Sign in", 1),
        ((200, {"choices": [{"finish_reason": "error", "error": {"message": "Lost."}}]}), "replying: Lost.", 1),
    ],
)
def test_the_servers_own_message_is_shown(endpoint, monkeypatch, response, shown, tries):
    url, requests = endpoint(lambda body: response)
    monkeypatch.setenv("DREAMLAND_VLM_KEY", "s3cret")
    with pytest.raises((OSError, ValueError), match=shown):
        load_vlm("m", url).ask("Which?")
    assert len(requests) == tries


@pytest.mark.parametrize(
    ("response", "shown"),
    [
        (said(None, refusal="Not that."), "m refused: Not that."),
        (said("", "content_filter"), "content filter"),
        (failed(400, "The prompt was filtered.", code="content_filter"), "m refused: The prompt was filtered."),
    ],
)
def test_a_refusal_is_one(endpoint, response, shown):
    vlm = load_vlm("m", endpoint(lambda body: response)[0])
    with pytest.raises(Refusal, match=shown):
        vlm.ask("Which?")
    with pytest.warns(UserWarning, match=shown):
        assert ask_or_warn(vlm, "Which?") == ""


@pytest.mark.parametrize("thinking", [None, "<think>It may be A, or", [{"type": "thinking", "thinking": []}]])
def test_a_model_that_thinks_gets_more_tokens_unless_the_user_set_the_cap(endpoint, thinking):
    url, requests = endpoint(lambda body: said("B") if body["max_tokens"] > 2000 else said(thinking, "length"))
    vlm = load_vlm("m", url)
    assert [vlm.ask("Which?"), vlm.ask("And now?")] == ["B", "B"]
    with pytest.raises(CutOff, match=r"all 60 of its tokens.*--max-tokens"):
        load_vlm("m", url, max_tokens=60).ask("Which?")
    assert [request.body["max_tokens"] for request in requests] == [1024, 4096, 4096, 60]


def test_the_cap_does_not_rise_for_a_rambler_or_past_the_models_context(endpoint):
    url, requests = endpoint(lambda body: said("B, and and and", "length"))
    assert load_vlm("m", url).ask("Which?") == "B, and and and" and len(requests) == 1
    url, _ = endpoint(lambda body: failed(400, "Too long.") if body["max_tokens"] > 5000 else said("", "length"))
    with pytest.raises(CutOff, match="all 4096"):
        load_vlm("m", url).ask("Which?")
