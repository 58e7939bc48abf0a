"""The UrbanWorld paper's measures of generated cities, on views from their streets."""

import math
import re
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from dreamland.cities import City
from dreamland.cities.views import street_camera, street_poses
from dreamland.core.formats import Format, JsonObject
from dreamland.core.outputs import write_json
from dreamland.evaluation import metrics, report
from dreamland.evaluation.features import RESNET, ResNetFeatures, to_tensor
from dreamland.evaluation.panel import Panel
from dreamland.jobs.pages import Gallery, Table, write_page
from dreamland.renderers.pipeline import Pipeline
from dreamland.renderers.raster.renderer import CpuRenderer
from dreamland.renderers.raster.shots import Shot
from dreamland.renderers.viewpoints import Viewpoints
from dreamland.vlm import Vlm, ask_or_warn
from dreamland.world.actors import NOBODY
from dreamland.world.layers import Layers, to_numpy
from dreamland.world.semantics import SemanticClass

FORMAT = Format("dreamland-city-evaluation", 1, "an evaluation of cities")
_RATED = 10  # views, for each renderer
_QUESTION = (
    "Rate this view of a 3D city for the richness of its textures and the completeness of its shapes, from 1, the "
    "worst, to 10, the best. Answer with the number alone."
)


def rating(reply: str) -> float | None:
    """The one number from 1 to 10 that a reply gives, as in "7" or "7/10"."""
    numbers = re.findall(r"\d+(?:\.\d+)?", re.sub(r"(/|out of)\s*10\b", "", reply))
    return float(numbers[0]) if len(numbers) == 1 and 1 <= float(numbers[0]) <= 10 else None


def _street_shots(cities: Mapping[str, City], each: int, size: tuple[int, int], prompt: str) -> list[Shot]:
    shots = []
    for seed, city in enumerate(cities.values()):
        stage = city.stage(prompt, seed)
        shots += [Shot(stage, NOBODY, street_camera(pose, size)) for pose in street_poses(city.layout, each)]
    return shots


def _mean_depth_error(images: np.ndarray, layers: Layers, panel: Panel) -> float:
    errors = []
    for image, depth, semantic in zip(tqdm(images, "Depth"), layers.depth, layers.semantic, strict=True):
        _, estimate = panel.reader.read(image)
        solid = semantic != SemanticClass.SKY
        errors.append(metrics.depth_error(estimate[solid], depth[solid]))
    return float(np.mean(errors))


@torch.no_grad()
def _pooled_features(resnet: ResNetFeatures, image: np.ndarray, device: str) -> np.ndarray:
    deepest = resnet(to_tensor(image[None], device))[-1]
    return deepest.mean((0, 2, 3)).cpu().numpy()


def _ratings(rater: Vlm, images: np.ndarray) -> list[float]:
    """Of those images whose reply can be read."""
    ratings = (rating(ask_or_warn(rater, _QUESTION, [image])) for image in images)
    return [value for value in ratings if value is not None]


def _table(results: Mapping[str, JsonObject]) -> Table:
    rows = []
    for name, result in results.items():
        measures = [f"{result[key]:.4g}" for key in ("kid", "fid", "depth_error", "homogeneity")]
        preference = f"{result['preference']:.1f} from {result['ratings']} replies" if result["ratings"] else "-"
        rows.append([name, *measures, preference])
    return Table(["Renderer", "KID ↓", "FID ↓", "Depth error ↓", "Homogeneity ↓", "Preference ↑"], rows)


def evaluate_cities(
    cities: Mapping[str, City],
    pipelines: Mapping[str, Pipeline],
    panel: Panel,
    photos: list[Path],
    size: tuple[int, int],
    views: int,
    prompt: str,
    rater: Vlm | None,
    out: Path,
) -> Table:
    """Score each pipeline on about `views` street views in all, and write the report into the folder `out`.

    Args:
        photos: real ones, which are cropped and scaled to `size`, the views' height and width.
        rater: gives the preference; with None that is left out.
    """
    each = max(math.ceil(views / len(cities)), 2)
    shots = _street_shots(cities, each, size, prompt)
    with closing(CpuRenderer()) as renderer:
        layers = renderer.draw(shots)
    seeds = [shot.stage.seed for shot in shots]
    viewpoints = Viewpoints.of(shots)
    # Homogeneity compares different cities, or, if there is one city, different views of it.
    scenes = np.arange(len(shots)) // (each if len(cities) > 1 else 1)
    resnet = ResNetFeatures().to(panel.device)
    real = panel.photo_features(photos, size)
    results: dict[str, JsonObject] = {}
    pictures = {}
    for name, pipeline in pipelines.items():
        images = to_numpy(pipeline(layers, [prompt] * len(shots), seeds, viewpoints))
        features = np.stack([panel.extractor.features(image) for image in tqdm(images, name)])
        pooled = np.stack([_pooled_features(resnet, image, panel.device) for image in images])
        sample = images[:: max(len(images) // _RATED, 1)][:_RATED]
        ratings = _ratings(rater, sample) if rater else []
        results[name] = {
            "kid": metrics.kid(features, real),
            "fid": metrics.fid(features, real),
            "depth_error": _mean_depth_error(images, layers, panel),
            "homogeneity": metrics.homogeneity(pooled, scenes),
            "preference": float(np.mean(ratings)) if ratings else None,
            "ratings": len(ratings),
        }
        pictures[name] = list(sample[::2])
    judges = panel.names() | {"homogeneity": f"ResNet-18 ({RESNET})", "preference": rater.name if rater else "none"}
    scores = {
        **FORMAT.header(),
        "judges": judges,
        "cities": list(cities),
        "views": len(shots),
        "photos": len(photos),
        "size": size,
        "results": results,
    }
    table = _table(results)
    named = f"{report.judges(scores)} Homogeneity: {judges['homogeneity']}. Preference: {judges['preference']}."
    write_json(out / report.SCORES, scores)
    write_page(out / report.PAGE, "Cities", f"{named} {report.CAUTION}", table, Gallery(pictures))
    return table
