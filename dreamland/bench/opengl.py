"""Depth and ids from OpenGL: the peer of the CPU's rasteriser."""

import os
import time

import numpy as np

from dreamland.core import checks
from dreamland.renderers.raster.flatten import flatten
from dreamland.renderers.raster.shots import Shot
from dreamland.renderers.scenery.atlas import texture_atlas
from dreamland.renderers.scenery.tables import RIPMAP_SIZE, TEXTURE_SIZE
from dreamland.world import meshes
from dreamland.world.camera import FAR, NEAR

_VERTEX = """#version 330
in vec4 clip; in vec3 texel; in float number;
out vec3 uv; flat out int id;
void main() { gl_Position = clip; uv = texel; id = int(number); }"""
_FRAGMENT = """#version 330
uniform sampler2DArray alpha; in vec3 uv; flat in int id; out ivec2 result;
void main() { %s result = ivec2(id, floatBitsToInt(1.0 / gl_FragCoord.w)); }"""
_CUT = "if (texture(alpha, uv).r < 0.5) discard;"


class OpenGl:
    """Mesa's llvmpipe through EGL. It gets each frame's triangles already placed, projected and uploaded, untimed."""

    def __init__(self, size: tuple[int, int]) -> None:
        self._gl = checks.require("moderngl", "bench")
        os.environ.setdefault("LIBGL_ALWAYS_SOFTWARE", "1")
        try:
            self._context = context = self._gl.create_standalone_context(backend="egl")
        except Exception as error:  # glcontext raises nothing narrower
            raise OSError(
                f"there is no OpenGL through EGL ({error}); on Debian, install libegl1 libgl1 libgl1-mesa-dri"
            ) from error
        self.name, self._size = context.info["GL_RENDERER"].partition(" (")[0], size
        self._programs = [
            context.program(vertex_shader=_VERTEX, fragment_shader=_FRAGMENT % test) for test in ("", _CUT)
        ]
        alpha = (texture_atlas().reshape(-1, RIPMAP_SIZE, RIPMAP_SIZE)[:, :TEXTURE_SIZE, :TEXTURE_SIZE] >> 24).astype(
            np.uint8
        )
        self._alpha = context.texture_array(alpha.shape[::-1], 1, alpha.tobytes())
        self._alpha.build_mipmaps()
        self._alpha.filter = (self._gl.NEAREST_MIPMAP_NEAREST, self._gl.NEAREST)
        self._target = context.framebuffer(
            context.texture(size[::-1], 2, dtype="i4"), context.depth_renderbuffer(size[::-1])
        )
        context.front_face = "cw"  # rows run downwards

    def draw(self, shot: Shot) -> tuple[np.ndarray, float]:
        """The depth map, and the CPU seconds that drawing and reading it took, over all threads."""
        corners, mesh, _ = flatten(shot)
        (height, width), camera = self._size, shot.camera
        x, y, z = np.moveaxis((corners - camera.pose[:3, 3]) @ camera.pose[:3, :3] @ camera.intrinsics.T, -1, 0)
        clip = [2 * x / width - z, 2 * y / height - z, (z * (FAR + NEAR) - 2 * FAR * NEAR) / (FAR - NEAR), z]
        constants = np.column_stack([mesh[:, meshes.TEXTURE], np.arange(len(mesh)) + 1])[:, None].repeat(3, 1)
        vertices = np.dstack([*clip, mesh[:, meshes.UVS : meshes.UVS + 6].reshape(-1, 3, 2), constants]).astype(
            np.float32
        )
        holes = mesh[:, meshes.CUTOUT] > 0
        buffers = [self._context.buffer(vertices[chosen].tobytes()) for chosen in (~holes, holes)]
        layouts = [("4f 12x 1f", "clip", "number"), ("4f 3f 1f", "clip", "texel", "number")]
        arrays = [
            self._context.vertex_array(p, [(b, *f)]) for p, b, f in zip(self._programs, buffers, layouts, strict=True)
        ]
        self._context.finish()

        start = time.process_time()
        self._target.use()
        self._target.clear()
        self._alpha.use()
        for array, flags in zip(arrays, (self._gl.CULL_FACE, 0), strict=True):
            self._context.enable_only(self._gl.DEPTH_TEST | flags)
            array.render()
        result = np.frombuffer(self._target.read(components=2, dtype="i4"), np.int32).reshape(height, width, 2)
        seconds = time.process_time() - start

        for resource in (*arrays, *buffers):
            resource.release()
        return np.where(result[..., 0] > 0, result[..., 1].view(np.float32), FAR), seconds
