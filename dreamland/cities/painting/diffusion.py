"""The paper's painter: four depth views through SD 1.5, projected back, inpainted in UV space and sharpened."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import diffusers
import numpy as np
import torch
import xxhash
from diffusers.models import ControlNetModel
from PIL import Image

from dreamland.cities.contents import Asset
from dreamland.cities.painting.projection import Texels, back_project, unwrapped
from dreamland.cities.painting.studio import Studio
from dreamland.core import checks
from dreamland.core.hub import explained
from dreamland.core.outputs import PathLike, write_image
from dreamland.renderers.diffusion import safety
from dreamland.renderers.diffusion.loading import DiffusersPipeline, Loader, noise_sources
from dreamland.renderers.families import FAMILIES
from dreamland.renderers.pictures import tiled

_NEGATIVE = "strong shadows, glare, reflections, blurry, people, cars, text"
_IP_ADAPTER_FILE = "ip-adapter-plus_sd15.safetensors"
_REFERENCE_SCALE = 1.0
_TILE_STRENGTH = 0.4


def depth_sheet(depths: np.ndarray, on_asset: np.ndarray) -> np.ndarray:
    """The views two by two: from mid-grey, the farthest, to white on the asset, and black behind it."""
    views = []
    for depth, mask in zip(depths, on_asset, strict=True):
        near = depth.min()
        far = depth[mask].max(initial=0)
        shade = 255 - 127 * (depth - near) / max(far - near, 1e-6)
        views.append(np.where(mask, shade, 0).astype(np.uint8))
    return tiled(views, columns=2)[..., None].repeat(3, axis=2)


class DiffusionPainter:
    """Gives an asset a texture of its own, from a description.

    Args:
        model, depth, position, inpaint, tile, ip_adapter: hub ids or folders; the middle four are ControlNets.
        reference: a uint8 picture (H, W, 3) of the wanted style, which enters through the IP-Adapter.
        side: of the sheet of views, in pixels, and of the texture until it is sharpened at `upscale` times that.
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
        checks.integer("steps", steps, 3, 1000)
        self._side = checks.integer("side", side, 32, 2048) // 16 * 16
        self._sharp_side = round(self._side * checks.number("upscale", upscale, 1, 4) / 8) * 8
        self._store = store
        self._shared_options: dict[str, Any] = {"negative_prompt": _NEGATIVE, "num_inference_steps": steps}
        self._loader = Loader(device, dtype, gpu_dtype="float16")
        depth_net = self._loader.part(ControlNetModel, depth)
        position_net = self._loader.part(ControlNetModel, position)
        inpaint_net = self._loader.part(ControlNetModel, inpaint)
        tile_net = self._loader.part(ControlNetModel, tile)
        self._views = self._loader.pipeline(diffusers.StableDiffusionControlNetPipeline, model, controlnet=depth_net)
        self._views.scheduler = diffusers.EulerAncestralDiscreteScheduler.from_config(self._views.scheduler.config)
        if reference is not None:
            self._add_reference(reference, ip_adapter)
        parts = self._views.components | {"requires_safety_checker": False}
        del parts["controlnet"]
        self._gaps = diffusers.StableDiffusionControlNetInpaintPipeline(**parts, controlnet=[position_net, inpaint_net])
        self._tiles = diffusers.StableDiffusionControlNetImg2ImgPipeline(**parts, controlnet=[position_net, tile_net])
        pipelines: list[DiffusersPipeline] = [self._views, self._gaps, self._tiles]
        for pipeline in pipelines:
            self._loader.place(pipeline)
            pipeline.set_progress_bar_config(disable=True)
        reference_hash = "" if reference is None else xxhash.xxh3_64_hexdigest(reference.tobytes())
        self.fingerprint = self._loader.fingerprint(steps, self._side, self._sharp_side, reference_hash)

    def _add_reference(self, reference: np.ndarray, ip_adapter: PathLike) -> None:
        self._loader.file(ip_adapter, f"models/{_IP_ADAPTER_FILE}")
        with explained(str(ip_adapter)):
            self._views.load_ip_adapter(str(ip_adapter), "models", _IP_ADAPTER_FILE)
        self._views.set_ip_adapter_scale(_REFERENCE_SCALE)
        self._shared_options["ip_adapter_image"] = Image.fromarray(reference)

    def _run(self, pipeline: DiffusersPipeline, text: str, seed: int, side: int, **options: object) -> np.ndarray:
        """The first uint8 picture (side, side, 3) that the safety checker passes."""
        for attempt_seed in safety.attempt_seeds(seed):
            with self._loader.running():
                output = pipeline(
                    prompt=text,
                    height=side,
                    width=side,
                    generator=noise_sources([attempt_seed])[0],
                    output_type="np",
                    **self._shared_options,
                    **options,
                )
            self._loader.check_finite(torch.from_numpy(output.images))
            if not safety.blanked(output):
                return (255 * output.images[0]).round().astype(np.uint8)
        raise safety.refusal(text)

    def _paint_views(self, asset: Asset, texels: Texels, text: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """The texture as four views give it, and the mask of the texels that none of them sees."""
        studio = Studio([asset])
        half = self._side // 2
        cameras = studio.cameras(0, half)
        layers = studio.draw(0, cameras)
        depth = Image.fromarray(depth_sheet(layers.depth, layers.semantic > 0))
        sheet = self._run(self._views, text, seed, self._side, image=depth, guidance_scale=7.0)
        views = sheet.reshape(2, half, 2, half, 3).swapaxes(1, 2).reshape(4, half, half, 3)
        return back_project(texels, cameras, views, layers.depth)

    def _fill_gaps(self, picture: np.ndarray, missing: np.ndarray, texels: Texels, text: str, seed: int) -> np.ndarray:
        padded = texels.padded(picture)
        gaps = missing[..., None]
        # The inpainting ControlNet takes the known colours from 0 to 1, and -1 where it is to paint.
        known = np.where(gaps, -1, padded / 255).astype(np.float32)
        filled = self._run(
            self._gaps,
            text,
            seed,
            self._side,
            image=Image.fromarray(np.where(gaps, 127, padded).astype(np.uint8)),
            mask_image=Image.fromarray(missing),
            control_image=[Image.fromarray(texels.position_map()), torch.from_numpy(known).permute(2, 0, 1)[None]],
            controlnet_conditioning_scale=[1.0, 0.5],
            guidance_scale=3.0,
        )
        return texels.padded(np.where(gaps, filled, picture))

    def _sharpen(self, picture: np.ndarray, texels: Texels, text: str, seed: int) -> np.ndarray:
        image = Image.fromarray(picture)
        return self._run(
            self._tiles,
            text,
            seed,
            self._sharp_side,
            image=image,
            control_image=[Image.fromarray(texels.position_map()), image],
            controlnet_conditioning_scale=[1.0, 1.0],
            strength=_TILE_STRENGTH,
            guidance_scale=7.0,
        )

    def _texture(self, asset: Asset, text: str, seed: int) -> np.ndarray:
        texels = Texels.of(asset.mesh, self._side)
        picture, missing = self._paint_views(asset, texels, text, seed)
        picture = self._fill_gaps(picture, missing, texels, text, seed)
        return self._sharpen(picture, texels, text, seed)

    def _stored_or_new_texture(self, asset: Asset, text: str, seed: int) -> np.ndarray:
        if not self._store:
            return self._texture(asset, text, seed)
        key = xxhash.xxh3_128_hexdigest(ascii((self.fingerprint, text, seed)).encode() + asset.mesh.tobytes())
        path = Path(self._store) / f"{key}.png"
        if path.exists():
            stored = np.asarray(Image.open(path).convert("RGB"))
            if stored.any():  # a black one is a refusal that 0.2.0 stored
                return stored
        picture = self._texture(asset, text, seed)
        write_image(path, picture)
        return picture

    def paint(self, asset: Asset, description: str, seed: int) -> Asset:
        """The asset with its own texture; or, with a warning, as it was if the safety checker refuses every attempt."""
        blank = unwrapped(asset, self._side)
        try:
            return replace(blank, picture=self._stored_or_new_texture(blank, description, seed))
        except safety.RefusedError as error:
            warnings.warn(f"{asset.id} keeps its procedural facades. {error}", stacklevel=2)
            return asset
