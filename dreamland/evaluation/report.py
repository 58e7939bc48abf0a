"""An evaluation as a table, a JSON file and a page. One report has one set of judges."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from dreamland.core.outputs import write_json
from dreamland.jobs.pages import Gallery, Table, write_page

CAUTION = "These figures cannot be compared with any from other judges, photos or sizes."
_HEADINGS = "Renderer|KID ↓|FID ↓|si-RMSE ↓|mIoU ↑|Road IoU|Vehicle IoU|Flicker ↓|Still ↓|Lights ↑|Colours ↑"


def table(report: dict[str, Any]) -> Table:
    def share(rate: dict[str, Any] | None) -> str:
        return f"{rate['mean']:.1%} of {rate['count']}" if rate else "-"

    rows = [
        [
            name,
            f"{result['kid']:.4g} ± {result['kid_error']:.2g}",
            f"{result['fid']:.4g}",
            *(f"{result[key]:.3f}" for key in ("si_rmse", "miou")),
            *(f"{result['iou'][key]:.3f}" if key in result["iou"] else "-" for key in ("road", "vehicle")),
            *(f"{result[key]:.2f}" for key in ("flicker", "still_flicker")),
            share(result["lights"]),
            share(result["colours"]),
        ]
        for name, result in report["results"].items()
    ]
    return Table(_HEADINGS.split("|"), rows)


def judges(report: dict[str, Any]) -> str:
    return "KID and FID: {features}. Depth and classes: {depth_and_classes}.".format(**report["judges"])


def write_report(out: Path, report: dict[str, Any], pictures: Mapping[str, list[np.ndarray]]) -> None:
    write_json(out / "evaluation.json", report)
    write_page(
        out / "evaluation.html",
        "Realism and fidelity",
        f"{judges(report)} {CAUTION}",
        f"{len(report['scenarios'])} episodes at {report['size'][1]}×{report['size'][0]}, against {report['photos']} "
        "held-out photos. KID has its standard error over episodes. si-RMSE and IoU are for the preserved region. "
        "Flicker is the mean change, out of 255, after warping by the known depth and motion.",
        table(report),
        Gallery(pictures),
    )
