"""A browser viewer. Frames come from our own renderer, so the page needs no WebGL and fetches nothing else."""

import json
import math
import threading
from functools import lru_cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from dreamland.cities import views
from dreamland.cities.city import City
from dreamland.core import checks
from dreamland.core.outputs import encoded
from dreamland.renderers.pictures import layers_picture
from dreamland.renderers.pipeline import Pipeline
from dreamland.renderers.raster.renderer import CpuRenderer
from dreamland.renderers.raster.shots import Shot
from dreamland.world.actors import NOBODY
from dreamland.world.camera import Camera, Mount
from dreamland.world.layers import to_numpy

_SIZE = (576, 1024)
_FOV = math.radians(60)
_MODES = ("sim", "realtime", "layers")
_FARTHEST = 1e5  # m from the city's centre


class Viewer(ThreadingHTTPServer):
    """It listens on loopback alone. Port 0 takes a free one."""

    def __init__(self, city: City, port: int = 0) -> None:
        super().__init__(("127.0.0.1", checks.integer("port", port, 0, 65535)), _Handler)
        self.city = city
        self.url = f"http://127.0.0.1:{self.server_port}/"
        self._stage = lru_cache(2)(city.stage)
        self._renderer = CpuRenderer()
        self._pipeline = Pipeline("realtime", device="cpu")
        self._drawing = threading.Lock()

    def about(self) -> dict[str, object]:
        """What the page starts from. A pose is x, y, z, yaw and pitch."""
        layout = self.city.layout
        ((x, y, heading),) = views.street_poses(layout, 1)
        from_the_air = views.aerial_camera(layout, _SIZE, nearness=1.4).pose
        poses = {
            "air": [*from_the_air[:3, 3], math.pi / 2, math.asin(from_the_air[2, 2])],
            "street": [x, y, views.EYE_HEIGHT, heading, 0],
        }
        return {"poses": poses, "credit": layout.attribution, "prompt": (self.city.design or {}).get("prompt", "")}

    def picture(self, query: dict[str, str]) -> bytes:
        """A JPEG, from a query with a pose, a `mode`, and a prompt as `light`."""
        x, y, z, yaw, pitch = (
            checks.number(name, float(query[name]), -_FARTHEST, _FARTHEST) for name in ("x", "y", "z", "yaw", "pitch")
        )
        mode = checks.choice("mode", query["mode"], _MODES)
        mount = Mount((x, y, z), yaw, pitch, fov=_FOV)
        sight = 1000 + 10 * abs(z)  # m
        camera = Camera(*mount.matrices(_SIZE), _SIZE, sight)
        with self._drawing:
            layers = self._renderer.draw([Shot(self._stage(query["light"]), NOBODY, camera)])
            images = to_numpy(self._pipeline(layers, [""], [0])) if mode == "realtime" else layers.image
        return encoded(layers_picture(layers[0]) if mode == "layers" else images[0], "jpeg", quality=88)


class _Handler(BaseHTTPRequestHandler):
    server: Viewer

    def _send(self, status: int, kind: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Cross-Origin-Resource-Policy", "same-origin")
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        host_name, _, _ = self.headers.get("Host", "").partition(":")
        try:
            # Another name would be a web page's own, pointed at this machine to read the city.
            if host_name not in ("127.0.0.1", "localhost"):
                self._send(403, "text/plain", b"Open the viewer as 127.0.0.1 or localhost.")
            elif url.path == "/":
                self._send(200, "text/html; charset=utf-8", Path(__file__).with_suffix(".html").read_bytes())
            elif url.path == "/about":
                self._send(200, "application/json", json.dumps(self.server.about()).encode())
            elif url.path == "/frame":
                self._send(200, "image/jpeg", self.server.picture(dict(parse_qsl(url.query))))
            else:
                self._send(404, "text/plain", b"There is no such page.")
        except (KeyError, ValueError) as error:
            self._send(400, "text/plain", f"Bad request: {error}".encode())
        except ConnectionError:
            pass  # the page was closed

    def log_message(self, *_: object) -> None:
        pass
