"""The UrbanWorld paper's measures of generated cities, on views from their streets."""

import re
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from dreamland.cities import City
from dreamland.cities.views import street_camera, street_poses
from dreamland.core.outputs import write_json
from dreamland.datasets.photos import read_photo
from dreamland.evaluation import metrics, report
from dreamland.evaluation.features import RESNET, ResNetFeatures, to_tensor
from dreamland.evaluation.panel import Panel
from dreamland.jobs.pages import Gallery, Table, write_page
from dreamland.renderers.pipeline import Pipeline
from dreamland.renderers.raster.renderer import CpuRenderer
from dreamland.renderers.raster.shots import Shot
from dreamland.vlm import Vlm
from dreamland.world.actors import NOBODY

FORMAT, VERSION = "dreamland-city-evaluation", 1
_RATED = 10  # views, for each renderer
_QUESTION = (
    "Rate this view of a 3D city for the richness of its textures and the completeness of its shapes, from 1, the "
    "worst, to 10, the best. Answer with the number alone."
)


def rating(reply: str) -> float | None:
    """The one number from 1 to 10 that a reply gives, as in "7" or "7/10"."""
    numbers = re.findall(r"\d+(?:\.\d+)?", re.sub(r"(/|out of)\s*10\b", "", reply))
    return float(numbers[0]) if len(numbers) == 1 and 1 <= float(numbers[0]) <= 10 else None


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
    """Score about `views` street views in all, and write the report."""
    shots, resnet, each = [], ResNetFeatures(), max(-(-views // len(cities)), 2)
    for seed, city in enumerate(cities.values()):
        stage = city.stage(prompt, seed)
        shots += [Shot(stage, NOBODY, street_camera(pose, size)) for pose in street_poses(city.layout, each)]
    with closing(CpuRenderer()) as renderer:
        layers = renderer.draw(shots)
    real = np.stack([panel.features.features(read_photo(path, size).image) for path in tqdm(photos, "Photos")])
    scenes = np.arange(len(shots)) // (each if len(cities) > 1 else 1)
    results: dict[str, dict[str, Any]] = {}
    pictures = {}
    for name, pipeline in pipelines.items():
        images = pipeline(layers, [prompt] * len(shots), [shot.stage.seed for shot in shots])
        own, errors, pooled = [], [], []
        for image, depth, semantic in zip(tqdm(images, name), layers.depth, layers.semantic, strict=True):
            own.append(panel.features.features(image))
            errors.append(metrics.depth_error(panel.reader.read(image)[1][semantic > 0], depth[semantic > 0]))
            with torch.no_grad():
                pooled.append(resnet(to_tensor(image[None], "cpu"))[-1].mean((0, 2, 3)).numpy())
        spread = images[:: max(len(images) // _RATED, 1)][:_RATED]
        ratings = [r for image in spread if rater and (r := rating(rater.ask(_QUESTION, [image]))) is not None]
        results[name] = {"kid": metrics.kid(np.stack(own), real), "fid": metrics.fid(np.stack(own), real)}
        results[name] |= {
            "depth_error": float(np.mean(errors)),
            "homogeneity": metrics.homogeneity(np.stack(pooled), scenes),
        }
        results[name] |= {"preference": float(np.mean(ratings)) if ratings else None, "ratings": len(ratings)}
        pictures[name] = list(spread[::2])
    judges = {"features": panel.features.name, "depth_and_classes": panel.reader.name}
    judges |= {"homogeneity": f"ResNet-18 ({RESNET})", "preference": rater.name if rater else "none"}
    scores = {"format": FORMAT, "version": VERSION, "judges": judges, "cities": list(cities), "views": len(shots)}
    scores |= {"photos": len(photos), "size": size, "results": results}
    rows = [
        [
            name,
            *(f"{r[key]:.4g}" for key in ("kid", "fid", "depth_error", "homogeneity")),
            f"{r['preference']:.1f} from {r['ratings']} replies" if r["ratings"] else "-",
        ]
        for name, r in results.items()
    ]
    table = Table(["Renderer", "KID ↓", "FID ↓", "Depth error ↓", "Homogeneity ↓", "Preference ↑"], rows)
    named = "{} Homogeneity: {homogeneity}. Preference: {preference}.".format(report.judges(scores), **judges)
    write_json(out / "evaluation.json", scores)
    write_page(out / "evaluation.html", "Cities", f"{named} {report.CAUTION}", table, Gallery(pictures))
    return table
