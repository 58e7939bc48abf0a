"""UrbanWorld's four steps in turn: a layout is designed, meshed, painted and refined."""

import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np
from shapely import Geometry
from tqdm import tqdm

from dreamland.cities.city import City
from dreamland.cities.contents import Asset
from dreamland.cities.designing import rules
from dreamland.cities.designing.mllm import design_by_mllm
from dreamland.cities.designing.styles import GROUNDS, Design, Style, read_design
from dreamland.cities.lanes.network import plan_network
from dreamland.cities.lanes.plan import StreetPlan, plan_streets
from dreamland.cities.lanes.sides import side_of
from dreamland.cities.lanes.streets import street_map
from dreamland.cities.layout import Barrier, Building, Layout
from dreamland.cities.meshing import ground, streets
from dreamland.cities.meshing.barriers import barrier_assets
from dreamland.cities.meshing.buildings import building_mesh, solids
from dreamland.cities.meshing.fronts import Fronts
from dreamland.cities.meshing.gaps import fitted_barriers
from dreamland.cities.meshing.roadside import roadside_props
from dreamland.cities.meshing.shop_signs import shop_signs
from dreamland.cities.meshing.tracks import track_assets
from dreamland.cities.meshing.yards import yards
from dreamland.cities.painting.critics import Critic, MeasuringCritic, Verdict
from dreamland.cities.painting.studio import Studio
from dreamland.cities.space.kerbside import park_cars
from dreamland.cities.space.obstacles import prop_footprints
from dreamland.core import checks
from dreamland.core.outputs import PathLike
from dreamland.renderers.scenery.prompts import PromptWarning
from dreamland.vlm import Vlm
from dreamland.world import meshes
from dreamland.world.scenery import MAX_PICTURES, Props

_QUIET = 10.0  # s before a step shows its progress


class Painter(Protocol):
    def paint(self, asset: Asset, description: str, seed: int) -> Asset:
        """The asset with a texture of its own."""


def _verdicts(assets: list[Asset], styles: dict[str, Style], critic: Critic) -> dict[str, Verdict]:
    """By the id of each asset that fails. One passes as soon as it passes at any of the critic's sizes of picture."""
    studio = Studio(assets)
    failures = {}
    for number, asset in enumerate(tqdm(assets, "Checking", unit="asset", leave=False, delay=_QUIET)):
        for side in critic.sides:
            renders = studio.draw(number, studio.cameras(number, side))
            verdict = critic.judge(asset, styles[asset.id], renders)
            if verdict is None:
                break
        if verdict:
            failures[asset.id] = verdict
    return failures


def refine(
    assets: dict[str, Asset],
    styles: dict[str, Style],
    critic: Critic,
    repaint: Callable[[str, str, int], Asset],
    rounds: int,
) -> list[dict[str, str]]:
    """Have the critic's failures painted again, up to `rounds` times.

    Args:
        assets: by id. Those that are painted again are replaced here.
        repaint: takes an id, the critic's advice and the number of the attempt.

    Returns:
        For each of the critic's looks, the faults by id.
    """
    history = []
    waiting = list(assets)
    for attempt in range(1, rounds + 2):
        failures = _verdicts([assets[name] for name in waiting], styles, critic)
        history.append({name: verdict.fault for name, verdict in failures.items()})
        if not failures or attempt > rounds:
            break
        assets |= {name: repaint(name, verdict.advice, attempt) for name, verdict in failures.items()}
        waiting = list(failures)
    return history


def _design(
    layout: Layout,
    prompt: str | None,
    reference: np.ndarray | None,
    seed: int,
    designer: Vlm | None,
    file: PathLike | None,
) -> Design:
    if file is not None:
        if prompt is not None or reference is not None or designer is not None:
            raise ValueError(
                "A design file already says how everything looks, so it takes no prompt, reference or designer."
            )
        stored = read_design(file)
        return rules.design_by_rules(layout, str(stored.get("prompt", "")), None, seed).edited(stored)
    design = rules.design_by_rules(layout, prompt or "", reference, seed)
    if designer is not None:
        return design_by_mllm(designer, layout, design, reference, seed)
    if unused := rules.unused_words(prompt or ""):
        message = f"The rule-based designer does not know: {', '.join(unused)}. It knows {rules.KNOWN}."
        warnings.warn(message, PromptWarning, stacklevel=3)
    return design


class _Streetscape(NamedTuple):
    plan: StreetPlan
    props: Props
    tiles: list[dict[str, Geometry]]  # as `ground.patchwork` gives them
    barriers: tuple[Barrier, ...]
    tracks: list[Asset]


def _streetscape(layout: Layout, side: int, footprints: list[Geometry], design: Design, seed: int) -> _Streetscape:
    """All that is on the ground between the buildings' `footprints`."""
    network = plan_network(street_map(layout, side))
    with_shops = [building for building in layout.buildings if design.styles[building.source_id].shops]
    patchwork = ground.patchwork(layout, network.paving, yards(layout, with_shops))
    tiles = list(tqdm(patchwork, "Ground", unit="tile", leave=False, delay=_QUIET))
    blocked = [tile[kind] for tile in tiles for kind in ("roads", "water")] + footprints
    rng = np.random.default_rng(seed)
    if layout.roads_follow_lanes:
        plan = plan_streets(network)
        barriers = fitted_barriers(layout, network.paving, plan.keep_clear)
        props = roadside_props(replace(layout, barriers=barriers), network, plan, blocked, design.street_trees, rng)
    else:  # the props follow the layout alone, and people and posts make way for them
        props = streets.props(layout, blocked, design.street_trees, rng)
        plan = plan_streets(network, prop_footprints(props))
        barriers = fitted_barriers(layout, network.paving, plan.keep_clear)
    ground.cut_crossings(tiles, plan.crossings)
    return _Streetscape(plan, props, tiles, barriers, track_assets(layout, tiles))


def _ground_assets(tiles: list[dict[str, Geometry]], design: Design) -> list[Asset]:
    """One for each kind of ground."""
    assets = []
    for kind in ground.CLASSES:
        patches = [ground.ground_mesh(kind, tile[kind], design.styles) for tile in tiles if tile[kind].area]
        if patches:
            assets.append(Asset(id=kind, kind=kind, mesh=meshes.join(*patches)))
    return assets


def _check_ids(layout: Layout) -> None:
    """Styles and assets go by id, so of two that share one, the first would be solid but never drawn."""
    uses = Counter([*GROUNDS, *(building.source_id for building in layout.buildings)])
    name, count = uses.most_common(1)[0]
    if count > 1:
        other = "a kind of ground" if name in GROUNDS else "another building"
        raise ValueError(f"A building has the id {name!r}, and so has {other}. Give each building an id of its own.")


def _wall_area(building_solids: list[Building]) -> float:
    return sum(solid.footprint.length * solid.height for solid in building_solids)


def build_city(
    layout: Layout,
    prompt: str | None = None,
    *,
    seed: int = 0,
    reference: np.ndarray | None = None,
    designer: Vlm | None = None,
    design: PathLike | None = None,
    painter: Painter | None = None,
    critic: Critic | None = None,
    most: int = 100,
    rounds: int = 2,
    driving_side: str | None = None,
) -> City:
    """Build a city. The same arguments give the same one.

    Args:
        layout: its plan, such as `read_layout` gives.
        prompt: how it should look, such as "old harbour town, red brick".
        seed: of all that is left to chance, such as colours and trees.
        reference: an RGB picture of the wanted style.
        designer: a VLM, in place of the rules.
        design: a design.json, in place of a prompt, a reference and a designer.
        painter: such as `painting.diffusion.DiffusionPainter`, in place of procedural facades.
        critic: such as `painting.critics.MllmCritic`, in place of measurements.
        most: how many buildings, the largest first, a given painter paints and a given critic sees.
        rounds: how often a building may be painted again.
        driving_side: "left" or "right". By default it is that of the map's country, and right in a made-up city.
    """
    seed = checks.integer("seed", seed, 0)
    rounds = checks.integer("rounds", rounds, 0, 10)
    most = checks.integer("most", most, 1, MAX_PICTURES)
    _check_ids(layout)
    side = side_of(layout, driving_side)
    plan = _design(layout, prompt, reference, seed, designer, design)
    solids_of = {
        building.source_id: building_solids
        for building, building_solids in zip(layout.buildings, solids(layout), strict=True)
        if building_solids
    }
    largest = set(sorted(solids_of, key=lambda name: -_wall_area(solids_of[name]))[:most])
    footprints = [solid.footprint for building_solids in solids_of.values() for solid in building_solids]
    fronts = Fronts(layout)

    def paint(name: str, advice: str = "", attempt: int = 0) -> Asset:
        style = plan.styles[name]
        rng = rules.asset_rng(seed, name, attempt + 1)
        asset = Asset(id=name, kind="building", mesh=building_mesh(solids_of[name], style, rng, fronts))
        if painter is None or name not in largest:
            return asset
        return painter.paint(asset, f"{advice} {style.description}".strip(), int(rng.integers(2**31)))

    buildings = {name: paint(name) for name in tqdm(solids_of, "Buildings", unit="building", delay=_QUIET)}
    judged = {name: asset for name, asset in buildings.items() if critic is None or name in largest}
    faults = refine(judged, plan.styles, critic or MeasuringCritic(), paint, rounds) if judged else [{}]
    buildings |= judged

    streetscape = _streetscape(layout, side, footprints, plan, seed)
    signs = shop_signs(layout, buildings, seed)
    standing = {barrier.source_id for barrier in streetscape.barriers}
    skipped = {
        "buildings: too small to draw": len(layout.buildings) - len(solids_of),
        "barriers: on a road or a path": len({barrier.source_id for barrier in layout.barriers} - standing),
    } | signs.skipped
    return City(
        layout=replace(
            layout,
            barriers=streetscape.barriers,
            skipped=layout.skipped | {reason: count for reason, count in skipped.items() if count},
        ),
        assets=(
            *buildings.values(),
            *_ground_assets(streetscape.tiles, plan),
            *streetscape.tracks,
            *barrier_assets(streetscape.barriers),
            *signs.assets,
        ),
        props=streetscape.props,
        markings=streetscape.plan.markings,
        crossings=streetscape.plan.crossings,
        lanes=streetscape.plan.lanes,
        stop_signs=streetscape.plan.stop_signs,
        masts=streetscape.plan.masts,
        parked_cars=park_cars(streetscape.plan.lanes.bays),
        design=plan.to_json(),
        record={"seed": seed, "faults": faults},
    )
