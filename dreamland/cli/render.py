"""`dreamland render`."""

import argparse
from contextlib import closing
from pathlib import Path

from dreamland.cli import arguments


def add_to(commands: arguments.Commands) -> None:
    parser = arguments.command(commands, "render", "Draw a recorded episode again. Run it again to resume.", run)
    parser.add_argument("episode", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="folder for the frames and video.mp4")
    arguments.add_cameras(parser)
    arguments.add_editor(parser)
    parser.add_argument("--background", help="procedural or none; by default the episode's")
    parser.add_argument("--cache", help="folder of generated frames")
    parser.add_argument("--layers", action="store_true", help="also write depth, classes and ids")
    arguments.add_drawing(parser, (288, 512))
    arguments.add_pool(parser)


def run(parsed: argparse.Namespace) -> None:
    from dreamland.renderers.export import render_episode

    options = arguments.given(parsed, "renderer", "editor", "prompt", "background", "cache", "device")
    with closing(arguments.pool(parsed, parsed.renderer or "realtime", large=bool(parsed.editor))) as pool:
        video = render_episode(
            parsed.episode, parsed.out, parsed.size, parsed.cameras, with_layers=parsed.layers, pool=pool, **options
        )
    print("Wrote", video)
