"""A procedural map, as its worker reports it, made into a `Scene`."""

from typing import Any

import numpy as np
import shapely

from dreamland.world import geometry
from dreamland.world.scene import Marking, Scene


def procedural_scene(report: dict[str, Any]) -> Scene:
    road, sidewalks, fences = (
        geometry.merge([shapely.Polygon(outline) for outline in report[part] if len(outline) > 2])
        for part in ("lanes", "sidewalks", "fences")
    )
    # Lanes that run both ways report the line between them twice, once from each end.
    lines = {tuple(np.round(np.sort(line[0][[0, -1]], axis=0), 1).flat): line for line in report["lines"]}
    return Scene(
        road=geometry.fill_holes(road, 12.0),
        route=report["route"],
        sidewalks=sidewalks,
        fences=fences,
        markings=tuple(Marking(*line) for line in lines.values()),
    )
