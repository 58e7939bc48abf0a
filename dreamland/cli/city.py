"""`dreamland city`."""

import argparse
from pathlib import Path
from typing import Any

from dreamland.cli import arguments
from dreamland.core import checks


def add_to(commands: arguments.Commands) -> None:
    steps = commands.add_parser("city", help="Build and look at cities.").add_subparsers(required=True, metavar="STEP")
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
    stages = build.add_argument_group("design, texture and refinement")
    stages.add_argument("--reference", type=Path, help="a picture of the wanted style")
    stages.add_argument("--design", type=Path, help="an edited design.json")
    stages.add_argument("--designer", choices=("rules", "mllm"), default="rules")
    stages.add_argument(
        "--painter", type=arguments.stage, default="procedural", help="procedural, diffusion, or its options as JSON"
    )
    stages.add_argument("--critic", choices=("measure", "mllm"), default="measure")
    stages.add_argument(
        "--most", type=arguments.positive, help="buildings for diffusion and the MLLM critic (default: 100)"
    )
    stages.add_argument("--rounds", type=int, help="of painting again (default: 2)")
    arguments.add_vlm(build)
    arguments.add_device(build)

    bring = arguments.command(steps, "import", "Import a glTF or OBJ city.", run_import)
    bring.add_argument("file", type=Path)
    bring.add_argument("--scale", type=float, default=1.0, help="metres for each of its units")
    bring.add_argument("--up", choices=("y", "z"), default="y")
    for parser in (build, bring):
        parser.add_argument("--out", type=Path, required=True, help="folder")
        parser.add_argument("--no-video", action="store_true", help="leave out flythrough.mp4")

    view = arguments.command(steps, "view", "Walk and fly through a city in a browser.", run_view)
    view.add_argument("city", type=Path)
    view.add_argument("--port", type=int, default=0, help="by default a free one")


def _layout(parsed: argparse.Namespace) -> Any:
    from dreamland import cities

    given = arguments.given(parsed, "map", "bbox", "place", "heights", "scale", "height_scale", "size")
    if {"map", "heights"} <= set(given) <= {"map", "heights", "scale", "height_scale"}:
        return cities.raster_layout(given.pop("map"), **given)
    if {"map"} <= set(given) <= {"map", "bbox"}:
        return cities.read_layout(parsed.map, parsed.bbox)
    if set(given) in ({"bbox"}, {"place"}):
        return cities.download_layout(**given)
    if set(given) <= {"size"}:
        return cities.procedural_layout(parsed.seed, **given)
    raise ValueError(
        "Give one layout: a map, perhaps with --bbox; a semantic map with --heights and its scales; --bbox or --place "
        "alone, to download; or none, perhaps with --size."
    )


def _check_out(out: Path, design: Path | None) -> None:
    """A folder is replaced only if it is a city's, and an edited design only by a build from it."""
    from dreamland.core.outputs import read_json

    own = [
        name
        for name in ("city.glb", "city.npz", "design.json", "preview.png", "flythrough.mp4")
        if (out / name).exists()
    ]
    used = design is not None and design.resolve() == (out / "design.json").resolve()
    if not (out / "city.json").exists():
        if own := [name for name in own if not (name == "design.json" and used)]:
            raise ValueError(f"{out} holds a {own[0]} that is not a Dreamland city's. Choose a new --out.")
    elif (
        "design.json" in own
        and not used
        and read_json(out / "design.json") != dict(read_json(out / "city.json")).get("design")
    ):
        raise ValueError(
            f"{out / 'design.json'} has been edited. Build from it with --design, delete it, or choose a new --out."
        )


def _write(city: Any, parsed: argparse.Namespace) -> None:
    import tempfile

    from dreamland.cities import views
    from dreamland.core.outputs import encoded

    extras = {"preview.png": encoded(views.preview(city))}
    if not parsed.no_video:
        with tempfile.TemporaryDirectory() as scratch:
            views.write_flight(city, Path(scratch) / "flight.mp4")
            extras["flythrough.mp4"] = (Path(scratch) / "flight.mp4").read_bytes()
    city.save(parsed.out, extras)
    if parsed.no_video:
        (parsed.out / "flythrough.mp4").unlink(missing_ok=True)  # it would show the earlier city
    west, south, east, north = city.layout.bounds
    contents = f"{len(city.layout.buildings)} buildings, {len(city.layout.roads)} roads and paths"
    print(f"{east - west:.0f} by {north - south:.0f} m, {contents}.")
    for reason, count in city.layout.skipped.items():
        print(f"Skipped {count} {reason}.")
    if (faults := city.record.get("faults")) and faults[0]:
        print(f"The critic failed {len(faults[0])} buildings, and still fails {len(faults[-1])}; see city.json.")
    print(f"Wrote city.glb, city.json and preview.png. Look around with: dreamland city view {parsed.out}")


def run_build(parsed: argparse.Namespace) -> None:
    import numpy as np

    from dreamland.cities import build_city
    from dreamland.cities.painting.critics import MllmCritic
    from dreamland.datasets.photos import open_photo
    from dreamland.renderers.generators import build

    _check_out(parsed.out, parsed.design)
    asks = "mllm" in (parsed.designer, parsed.critic)
    if not asks and arguments.given(parsed, "vlm", "endpoint", "adapter"):
        raise ValueError("--vlm, --endpoint and --adapter need --designer mllm or --critic mllm.")
    layout, options = _layout(parsed), arguments.given(parsed, "seed", "design", "most", "rounds")
    if parsed.reference:
        picture = open_photo(parsed.reference)
        picture.thumbnail((512, 512))
        options["reference"] = np.asarray(picture)
    if asks:
        vlm = arguments.vlm(parsed)
        options |= {"designer": vlm} if parsed.designer == "mllm" else {}
        options |= {"critic": MllmCritic(vlm)} if parsed.critic == "mllm" else {}
    if (
        isinstance(parsed.painter, dict)
        or checks.choice("painter", parsed.painter, ("procedural", "diffusion")) == "diffusion"
    ):
        checks.require("diffusers", "diffusion")
        from dreamland.cities.painting.diffusion import DiffusionPainter

        settings = {"reference": options.get("reference"), "store": parsed.out / "textures"}
        options["painter"] = build(
            DiffusionPainter, settings | (parsed.painter if isinstance(parsed.painter, dict) else {}), parsed.device
        )
    if parsed.design and "painter" in options:
        options.pop("reference", None)  # the painter has it
    _write(build_city(layout, parsed.prompt, **options), parsed)


def run_import(parsed: argparse.Namespace) -> None:
    from dreamland.cities import import_city

    if parsed.file.resolve() == (parsed.out / "city.glb").resolve():
        raise ValueError(f"That would replace {parsed.file}. Choose a new --out.")
    _check_out(parsed.out, None)
    _write(import_city(parsed.file, parsed.scale, parsed.up), parsed)


def run_view(parsed: argparse.Namespace) -> None:
    from dreamland.cities import load_city
    from dreamland.cities.viewer import Viewer

    with Viewer(load_city(parsed.city), parsed.port) as server:
        print(f"Open {server.url} (Ctrl-C stops it).", flush=True)
        server.serve_forever()
