"""Depth and ids from OpenGL: the peer of the CPU's rasteriser."""

import os
import time

import numpy as np

from dreamland.core import checks
from dreamland.renderers.raster.flatten import Triangles, flatten
from dreamland.renderers.raster.shots import Shot
from dreamland.renderers.scenery.atlas import texture_atlas
from dreamland.renderers.scenery.tables import TEXTURE_SIZE
from dreamland.world import meshes
from dreamland.world.camera import FAR, NEAR, Camera

_VERTEX = """#version 330
in vec4 clip; in vec3 texel; in float number;
out vec3 uv; flat out int id;
void main() { gl_Position = clip; uv = texel; id = int(number); }"""
_FRAGMENT = """#version 330
uniform sampler2DArray alpha; in vec3 uv; flat in int id; out ivec2 result;
void main() { %s result = ivec2(id, floatBitsToInt(1.0 / gl_FragCoord.w)); }"""
_CUT = "if (texture(alpha, uv).r < 0.5) discard;"


def _vertices(triangles: Triangles, camera: Camera) -> np.ndarray:
    """float32 (N, 3, 8): each corner's clip coordinates, its u, v and texture, and its triangle's number from 1."""
    height, width = camera.size
    projected = (triangles.corners - camera.pose[:3, 3]) @ camera.pose[:3, :3] @ camera.intrinsics.T
    x, y, depth = np.moveaxis(projected, -1, 0)
    vertices = np.empty((len(projected), 3, 8), np.float32)
    vertices[..., 0] = 2 * x / width - depth
    vertices[..., 1] = 2 * y / height - depth
    vertices[..., 2] = (depth * (FAR + NEAR) - 2 * FAR * NEAR) / (FAR - NEAR)
    vertices[..., 3] = depth
    vertices[..., 4:6] = triangles.mesh[:, meshes.UVS : meshes.UVS + 6].reshape(-1, 3, 2)
    vertices[..., 6] = triangles.mesh[:, meshes.TEXTURE, None]
    vertices[..., 7] = np.arange(len(projected))[:, None] + 1
    return vertices


class OpenGl:
    """Mesa's llvmpipe through EGL. It gets each frame's triangles already placed, projected and uploaded, untimed."""

    def __init__(self, size: tuple[int, int]) -> None:
        self._gl = checks.require("moderngl", "bench")
        os.environ.setdefault("LIBGL_ALWAYS_SOFTWARE", "1")
        try:
            context = self._gl.create_standalone_context(backend="egl")
        except Exception as error:  # glcontext raises nothing narrower
            raise OSError(
                f"there is no OpenGL through EGL ({error}); on Debian, install libegl1 libgl1 libgl1-mesa-dri"
            ) from error
        context.front_face = "cw"  # rows run downwards
        self._context = context
        self.name = context.info["GL_RENDERER"].partition(" (")[0]
        self._solid_program = context.program(vertex_shader=_VERTEX, fragment_shader=_FRAGMENT % "")
        self._cutout_program = context.program(vertex_shader=_VERTEX, fragment_shader=_FRAGMENT % _CUT)

        alpha = (texture_atlas()[:, :TEXTURE_SIZE, :TEXTURE_SIZE] >> 24).astype(np.uint8)
        self._alpha = context.texture_array((TEXTURE_SIZE, TEXTURE_SIZE, len(alpha)), 1, alpha.tobytes())
        self._alpha.build_mipmaps()
        self._alpha.filter = (self._gl.NEAREST_MIPMAP_NEAREST, self._gl.NEAREST)
        height, width = size
        ids_and_depths = context.texture((width, height), 2, dtype="i4")
        self._target = context.framebuffer(ids_and_depths, context.depth_renderbuffer((width, height)))

    def draw(self, shot: Shot) -> tuple[np.ndarray, float]:
        """The depth map (H, W), and the CPU seconds that drawing and reading it took, over all threads."""
        context = self._context
        triangles = flatten(shot)
        vertices = _vertices(triangles, shot.camera)
        has_holes = triangles.mesh[:, meshes.CUTOUT] > 0
        solid_buffer = context.buffer(vertices[~has_holes].tobytes())
        cutout_buffer = context.buffer(vertices[has_holes].tobytes())
        solids = context.vertex_array(self._solid_program, [(solid_buffer, "4f 12x 1f", "clip", "number")])
        cutouts = context.vertex_array(self._cutout_program, [(cutout_buffer, "4f 3f 1f", "clip", "texel", "number")])
        context.finish()

        start = time.process_time()
        self._target.use()
        self._target.clear()
        self._alpha.use()
        context.enable_only(self._gl.DEPTH_TEST | self._gl.CULL_FACE)
        solids.render()
        context.enable_only(self._gl.DEPTH_TEST)
        cutouts.render()
        pixels = np.frombuffer(self._target.read(components=2, dtype="i4"), np.int32).reshape(*shot.camera.size, 2)
        seconds = time.process_time() - start

        for resource in (solids, cutouts, solid_buffer, cutout_buffer):
            resource.release()
        return np.where(pixels[..., 0] > 0, pixels[..., 1].view(np.float32), FAR), seconds
