"""`dreamland city`."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from dreamland.cli import arguments
from dreamland.core import checks

if TYPE_CHECKING:
    import numpy as np

    from dreamland.cities import City, Layout
    from dreamland.cities.pipeline import Painter

_REFERENCE_SIDE = 512  # pixels, at most


def add_to(commands: arguments.Commands) -> None:
    steps = arguments.group(commands, "city", "Build and look at cities.")
    build = arguments.command(steps, "build", "Build a textured city from a map, or make one up.", run_build)
    arguments.allow_negatives(build)
    build.add_argument("map", type=Path, nargs="?", help="OSM data in any usual form, or with --heights a semantic map")
    build.add_argument("--prompt", help='such as "old harbour town, red brick"')
    build.add_argument("--seed", type=int, default=0)
    layout = build.add_argument_group("layout")
    layout.add_argument(
        "--bbox", type=arguments.numbers, metavar="W,S,E,N", help="crop the map to this, or download this"
    )
    layout.add_argument("--place", help="download this place")
    layout.add_argument("--heights", type=Path, help="a height map")
    layout.add_argument("--scale", type=float, help="its metres a pixel (default: 1)")
    layout.add_argument("--height-scale", type=float, help="its metres a unit (default: 1)")
    layout.add_argument("--size", type=float, help="metres along a made-up city's side (default: 600)")
    layout.add_argument(
        "--driving-side", choices=("left", "right"), help="by default that of the map's country, or else right"
    )
    looks = build.add_argument_group("design, texture and refinement")
    looks.add_argument("--reference", type=Path, help="a picture of the wanted style")
    looks.add_argument("--design", type=Path, help="an edited design.json")
    looks.add_argument("--designer", choices=("rules", "mllm"), default="rules")
    looks.add_argument(
        "--painter", type=arguments.model, default="procedural", help="procedural, diffusion, or its options as JSON"
    )
    looks.add_argument("--critic", choices=("measure", "mllm"), default="measure")
    looks.add_argument(
        "--most", type=arguments.positive, help="buildings for diffusion and the MLLM critic (default: 100)"
    )
    looks.add_argument("--rounds", type=int, help="of painting again (default: 2)")
    arguments.add_vlm(build)
    arguments.add_device(build)

    importing = arguments.command(steps, "import", "Import a glTF or OBJ city.", run_import)
    importing.add_argument("file", type=Path)
    importing.add_argument("--scale", type=float, default=1.0, help="metres for each of its units")
    importing.add_argument("--up", choices=("y", "z"), default="y")
    for parser in (build, importing):
        parser.add_argument("--out", type=Path, required=True, help="folder")
        parser.add_argument("--no-video", action="store_true", help="leave out flythrough.mp4")

    view = arguments.command(steps, "view", "Walk and fly through a city in a browser.", run_view)
    view.add_argument("city", type=Path)
    view.add_argument("--port", type=int, default=0, help="by default a free one")


def _layout(parsed: argparse.Namespace) -> "Layout":
    from dreamland import cities

    given = arguments.given(parsed, "map", "bbox", "place", "heights", "scale", "height_scale", "size")
    if {"map", "heights"} <= set(given) <= {"map", "heights", "scale", "height_scale"}:
        return cities.raster_layout(given.pop("map"), **given)
    if {"map"} <= set(given) <= {"map", "bbox"}:
        return cities.read_layout(parsed.map, parsed.bbox)
    if set(given) in ({"bbox"}, {"place"}):
        return cities.download_layout(**given)
    if set(given) <= {"size"}:
        return cities.procedural_layout(parsed.seed, driving=True, **given)
    raise ValueError(
        "Give one layout: a map, perhaps with --bbox; a semantic map with --heights and its scales; --bbox or --place "
        "alone, to download; or none, perhaps with --size."
    )


def _reference(parsed: argparse.Namespace) -> "np.ndarray | None":
    import numpy as np

    from dreamland.datasets.photos import open_photo

    if parsed.reference is None:
        return None
    picture = open_photo(parsed.reference)
    picture.thumbnail((_REFERENCE_SIDE, _REFERENCE_SIDE))
    return np.asarray(picture)


def _painter(parsed: argparse.Namespace, reference: "np.ndarray | None") -> "Painter | None":
    """The diffusion painter, or None for procedural facades."""
    from dreamland.renderers.generators import build

    if isinstance(parsed.painter, dict):
        options = parsed.painter
    elif checks.choice("painter", parsed.painter, ("procedural", "diffusion")) == "diffusion":
        options = {}
    else:
        return None
    checks.require("diffusers", "diffusion")
    from dreamland.cities.painting.diffusion import DiffusionPainter

    return build(DiffusionPainter, {"reference": reference, "store": parsed.out / "textures"} | options, parsed.device)


def _build(parsed: argparse.Namespace) -> "City":
    from dreamland.cities import build_city
    from dreamland.cities.painting.critics import MllmCritic

    needs_vlm = "mllm" in (parsed.designer, parsed.critic)
    if not needs_vlm and arguments.given(parsed, "vlm", "endpoint", "adapter"):
        raise ValueError("--vlm, --endpoint and --adapter need --designer mllm or --critic mllm.")
    layout = _layout(parsed)
    reference = _reference(parsed)
    vlm = arguments.vlm(parsed) if needs_vlm else None
    painter = _painter(parsed, reference)
    return build_city(
        layout,
        parsed.prompt,
        reference=None if parsed.design and painter else reference,  # with a design, only the painter heeds it
        designer=vlm if parsed.designer == "mllm" else None,
        critic=MllmCritic(vlm) if vlm and parsed.critic == "mllm" else None,
        painter=painter,
        **arguments.given(parsed, "seed", "design", "most", "rounds", "driving_side"),
    )


def _write(parsed: argparse.Namespace, make: Callable[[], "City"], inputs: list[Path], keep_design: bool) -> None:
    """Hold --out, make the city, and put it there with its pictures."""
    from dreamland.cities import views
    from dreamland.cities.folder import FLIGHT, PREVIEW, replacing_city
    from dreamland.core.outputs import write_image

    pictures = [PREVIEW] if parsed.no_video else [PREVIEW, FLIGHT]
    with replacing_city(parsed.out, pictures, inputs, keep_design) as staging:
        city = make()
        city.write_files(staging)
        write_image(staging / PREVIEW, views.preview(city))
        if not parsed.no_video:
            views.write_flight(city, staging / FLIGHT)
    _print_summary(city)
    print(f"Wrote city.glb, city.json and {PREVIEW}. Look around with: dreamland city view {parsed.out}")


def _print_lanes(city: "City") -> None:
    lanes = city.lanes.lanes
    kilometres = lanes["length"][lanes["leads_on"]].sum() / 1000
    if kilometres:
        print(f"Traffic keeps {'right' if city.lanes.side == 1 else 'left'}, on {kilometres:.1f} km of lanes.")
    else:
        print("It has no streets on which traffic could go round, so it is for walking only.")


def _print_summary(city: "City") -> None:
    west, south, east, north = city.layout.bounds
    contents = f"{len(city.layout.buildings)} buildings, {len(city.layout.roads)} roads and paths"
    print(f"{east - west:.0f} by {north - south:.0f} m, {contents}.")
    _print_lanes(city)
    for reason, count in city.layout.skipped.items():
        print(f"Skipped {count} {reason}.")
    faults = city.record.get("faults")  # for each round of painting
    if faults and faults[0]:
        print(f"The critic failed {len(faults[0])} buildings, and still fails {len(faults[-1])}; see city.json.")


def run_build(parsed: argparse.Namespace) -> None:
    from dreamland.cities.folder import DESIGN

    inputs = list(arguments.given(parsed, "map", "heights", "reference", "design").values())
    from_own_design = parsed.design is not None and parsed.design.resolve() == (parsed.out / DESIGN).resolve()
    _write(parsed, lambda: _build(parsed), inputs, keep_design=from_own_design)


def run_import(parsed: argparse.Namespace) -> None:
    from dreamland.cities import import_city

    _write(parsed, lambda: import_city(parsed.file, parsed.scale, parsed.up), [parsed.file], keep_design=False)


def run_view(parsed: argparse.Namespace) -> None:
    from dreamland.cities import load_city
    from dreamland.cities.viewer import Viewer

    with Viewer(load_city(parsed.city), parsed.port) as server:
        print(f"Open {server.url} (Ctrl-C stops it).", flush=True)
        server.serve_forever()
