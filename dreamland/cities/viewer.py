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

_SIZE, _FOV = (576, 1024), math.radians(60)


class Viewer(ThreadingHTTPServer):
    """It listens on loopback alone. Port 0 takes a free one."""

    def __init__(self, city: City, port: int = 0) -> None:
        super().__init__(("127.0.0.1", checks.integer("port", port, 0, 65535)), _Handler)
        self.city, self.url = city, f"http://127.0.0.1:{self.server_port}/"
        self._stage, self._renderer, self._lock = lru_cache(2)(city.stage), CpuRenderer(), threading.Lock()
        self._pipeline = Pipeline("realtime", device="cpu")

    def about(self) -> dict[str, object]:
        layout = self.city.layout
        (x, y, heading), air = views.street_poses(layout, 1)[0], views.aerial_camera(layout, _SIZE, nearness=1.4).pose
        poses = {
            "air": [*air[:3, 3], math.pi / 2, math.asin(air[2, 2])],
            "street": [x, y, views.EYE_HEIGHT, heading, 0],
        }
        return {"poses": poses, "credit": layout.attribution, "prompt": (self.city.design or {}).get("prompt", "")}

    def frame(self, query: dict[str, str]) -> bytes:
        x, y, z, yaw, pitch = (checks.number(k, float(query[k]), -1e5, 1e5) for k in ("x", "y", "z", "yaw", "pitch"))
        mode = checks.choice("mode", query["mode"], ("sim", "realtime", "layers"))
        camera = Camera(*Mount((x, y, z), yaw, pitch, fov=_FOV).matrices(_SIZE), _SIZE, 1000 + 10 * abs(z))
        with self._lock:
            layers = self._renderer.draw([Shot(self._stage(query["light"]), NOBODY, camera)])
            images = self._pipeline(layers, [""], [0]) if mode == "realtime" else layers.image
        return encoded(layers_picture(layers[0]) if mode == "layers" else images[0], "jpeg", quality=88)


class _Handler(BaseHTTPRequestHandler):
    server: Viewer

    def _send(self, status: int, kind: str, body: bytes) -> None:
        self.send_response(status)
        for name, value in (
            ("Content-Type", kind),
            ("Content-Length", str(len(body))),
            ("X-Content-Type-Options", "nosniff"),
            ("Cross-Origin-Resource-Policy", "same-origin"),
        ):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        try:
            # Another name would be a web page's own, pointed at this machine to read the city.
            if self.headers.get("Host", "").partition(":")[0] not in ("127.0.0.1", "localhost"):
                self._send(403, "text/plain", b"Open the viewer as 127.0.0.1 or localhost.")
            elif url.path == "/":
                self._send(200, "text/html; charset=utf-8", Path(__file__).with_suffix(".html").read_bytes())
            elif url.path == "/about":
                self._send(200, "application/json", json.dumps(self.server.about()).encode())
            elif url.path == "/frame":
                self._send(200, "image/jpeg", self.server.frame(dict(parse_qsl(url.query))))
            else:
                self._send(404, "text/plain", b"There is no such page.")
        except (KeyError, ValueError) as error:
            self._send(400, "text/plain", f"Bad request: {error}".encode())
        except ConnectionError:
            pass  # the page was closed

    def log_message(self, *_: object) -> None:
        pass
