"""The paper's painter: four depth views through SD 1.5, projected back, inpainted in UV space and sharpened."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import diffusers
import numpy as np
import torch
import xxhash
from PIL import Image

from dreamland.cities.city import Asset
from dreamland.cities.painting.projection import Texels, back_project, unwrapped
from dreamland.cities.painting.studio import Studio
from dreamland.core import checks
from dreamland.core.hub import explained
from dreamland.core.outputs import PathLike, write_image
from dreamland.renderers.diffusion.loading import Loader, noise_sources
from dreamland.renderers.families import FAMILIES
from dreamland.renderers.pictures import tiled

_NEGATIVE = "strong shadows, glare, reflections, blurry, people, cars, text"
_REFERENCE_SCALE, _TILE_STRENGTH = 1.0, 0.4


def depth_sheet(depths: np.ndarray, on_asset: np.ndarray) -> np.ndarray:
    """The views two by two: from mid-grey, the farthest, to white on the asset, and black behind it."""
    views = []
    for depth, mask in zip(depths, on_asset, strict=True):
        near, far = depth.min(), depth[mask].max(initial=0)
        views.append(np.where(mask, 255 - 127 * (depth - near) / max(far - near, 1e-6), 0).astype(np.uint8))
    return tiled(views, columns=2)[..., None].repeat(3, axis=2)


class DiffusionPainter:
    """Args:
    model, depth, position, inpaint, tile, ip_adapter: hub ids or folders; the middle four are ControlNets.
    reference: a picture of the wanted style, which enters through the IP-Adapter.
    side: of the sheet of views, and of the texture until it is sharpened at `upscale` times that.
    store: a folder that keeps finished textures, so that a stopped job resumes.
    """

    def __init__(
        self,
        model: PathLike = FAMILIES["sd15"].model,
        *,
        depth: PathLike = "lllyasviel/sd-controlnet-depth",
        position: PathLike = "Urban-World/UrbanWorld-UV-control",
        inpaint: PathLike = "lllyasviel/control_v11p_sd15_inpaint",
        tile: PathLike = "lllyasviel/control_v11f1e_sd15_tile",
        ip_adapter: PathLike = "h94/IP-Adapter",
        reference: np.ndarray | None = None,
        steps: int = 30,
        side: int = 1024,
        upscale: float = 1.5,
        store: PathLike | None = None,
        dtype: str | None = None,
        device: str = "auto",
    ) -> None:
        self._steps, self._side = (
            checks.integer("steps", steps, 3, 1000),
            checks.integer("side", side, 32, 2048) // 16 * 16,
        )
        self._sharp_side = round(self._side * checks.number("upscale", upscale, 1, 4) / 8) * 8
        self._loader = loader = Loader(device, dtype, "float16")
        nets = [loader.part(diffusers.ControlNetModel, source) for source in (depth, position, inpaint, tile)]
        views = loader.pipeline(diffusers.StableDiffusionControlNetPipeline, model, controlnet=nets[0])
        views.scheduler = diffusers.EulerAncestralDiscreteScheduler.from_config(views.scheduler.config)
        self._shared: dict[str, Any] = {"negative_prompt": _NEGATIVE, "num_inference_steps": steps}
        if reference is not None:
            loader.file(ip_adapter, "models/ip-adapter-plus_sd15.safetensors")
            with explained(str(ip_adapter)):
                views.load_ip_adapter(str(ip_adapter), "models", "ip-adapter-plus_sd15.safetensors")
            views.set_ip_adapter_scale(_REFERENCE_SCALE)
            self._shared["ip_adapter_image"] = Image.fromarray(reference)
        parts = views.components | {"requires_safety_checker": False}
        self._views = views
        self._gaps = diffusers.StableDiffusionControlNetInpaintPipeline(**parts | {"controlnet": nets[1:3]})
        self._tiles = diffusers.StableDiffusionControlNetImg2ImgPipeline(**parts | {"controlnet": nets[1::2]})
        for pipeline in (self._views, self._gaps, self._tiles):
            loader.place(pipeline).set_progress_bar_config(disable=True)
        seen = "" if reference is None else xxhash.xxh3_64_hexdigest(reference.tobytes())
        self.fingerprint, self._store = loader.fingerprint(steps, self._side, self._sharp_side, seen), store

    def _run(self, pipeline: Any, text: str, seed: int, side: int, **options: Any) -> np.ndarray:
        with self._loader.running():
            output = pipeline(
                prompt=text, height=side, width=side, generator=noise_sources([seed])[0], **self._shared, **options
            )
        return np.asarray(output.images[0])

    def _texture(self, asset: Asset, text: str, seed: int) -> np.ndarray:
        studio, half, picture_of = Studio([asset]), self._side // 2, Image.fromarray
        cameras, texels = studio.cameras(0, half), Texels.of(asset.mesh, self._side)
        layers = studio.draw(0, cameras)
        depth = picture_of(depth_sheet(layers.depth, layers.semantic > 0))
        sheet = self._run(self._views, text, seed, self._side, image=depth, guidance_scale=7.0)
        views = sheet.reshape(2, half, 2, half, 3).swapaxes(1, 2).reshape(4, half, half, 3)
        picture, missing = back_project(texels, cameras, views, layers.depth)
        positions = picture_of(texels.position_map())
        # The inpainting ControlNet takes the known colours from 0 to 1, and -1 where it is to paint.
        known = np.where(missing[..., None], -1, texels.padded(picture) / 255).astype(np.float32)
        filled = self._run(
            self._gaps,
            text,
            seed,
            self._side,
            image=picture_of(np.where(missing[..., None], 127, texels.padded(picture)).astype(np.uint8)),
            mask_image=picture_of(missing),
            control_image=[positions, torch.from_numpy(known).permute(2, 0, 1)[None]],
            controlnet_conditioning_scale=[1.0, 0.5],
            guidance_scale=3.0,
        )
        whole = picture_of(texels.padded(np.where(missing[..., None], filled, picture)))
        sharp = {"image": whole, "control_image": [positions, whole], "strength": _TILE_STRENGTH, "guidance_scale": 7.0}
        return self._run(self._tiles, text, seed, self._sharp_side, controlnet_conditioning_scale=[1.0, 1.0], **sharp)

    def paint(self, asset: Asset, description: str, seed: int) -> Asset:
        asset = unwrapped(asset, self._side)
        key = xxhash.xxh3_128_hexdigest(ascii((self.fingerprint, description, seed)).encode() + asset.mesh.tobytes())
        kept = Path(self._store) / f"{key}.png" if self._store else None
        if kept and kept.exists():
            return replace(asset, picture=np.asarray(Image.open(kept).convert("RGB")))
        picture = self._texture(asset, description, seed)
        if kept:
            write_image(kept, picture)
        return replace(asset, picture=picture)
