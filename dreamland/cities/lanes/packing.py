"""A network as the flat arrays of `Lanes`."""

import numpy as np
import shapely

from dreamland.cities.lanes import curves
from dreamland.cities.lanes.control import Rules
from dreamland.cities.lanes.network import Network
from dreamland.cities.lanes.overlaps import overlaps
from dreamland.cities.lanes.parking import plan_parking
from dreamland.cities.lanes.posts import HEAD_HEIGHT, Posts
from dreamland.cities.lanes.signals import Signal
from dreamland.cities.lanes.sweeps import swept_half_width, too_tight_for_large
from dreamland.cities.lanes.walking import Walking
from dreamland.world import geometry
from dreamland.world.lanes import (
    CONFLICT,
    CROSSING,
    LANE,
    LANE_POINT,
    NONE,
    SIGNAL,
    SIGNAL_HEAD,
    SPAN,
    WALK_POINT,
    WALKWAY,
    Control,
    Lanes,
)

_SIDEWAYS = 2.2  # m/s² in a bend
_BRAKING = 1.8  # m/s² before one
_MARGIN = 0.7  # m that a conflict is lengthened at each end, since lines have a point only each metre
_LARGE_LANE_WIDTH = 2.95  # m
_LARGE_APPROACH = 15.0  # m, in which one can wait at a signal or a sign
_BERTH = 1.3  # m on either side of someone who crosses
_TURNING_ROUND = 0.2  # the popularity of a turning circle


def _points(line: np.ndarray, speed_limit: float) -> np.ndarray:
    points = np.zeros(len(line), LANE_POINT)
    points["x"], points["y"] = line.T
    points["cos"], points["sin"] = curves.tangents(line).T
    squared = np.minimum(_SIDEWAYS / np.maximum(curves.curvatures(line), 1e-4), (2 * speed_limit) ** 2)
    braked = 2 * _BRAKING * geometry.arc_lengths(line)
    points["speed"] = np.sqrt(np.minimum.accumulate((squared + braked)[::-1])[::-1] - braked)
    return points


def _ranges(owners: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """For each of `count` owners, the first and the end of its rows in a table that is sorted by owner."""
    numbers = np.arange(count)
    return np.searchsorted(owners, numbers, side="left"), np.searchsorted(owners, numbers, side="right")


def _set_ranges_of_points(table: np.ndarray, lines: list[np.ndarray]) -> None:
    """In a table of lanes or of walkways."""
    counts = np.array([len(line) for line in lines], np.int64)
    table["pieces"] = counts - 1
    table["first_point"] = np.cumsum(counts) - counts
    table["length"] = [curves.length_of(line) for line in lines]


def _conflicts(network: Network, rules: Rules) -> tuple[np.ndarray, np.ndarray]:
    """The table, and the lane that owns each row."""
    paths = network.paths
    first = len(network.road_lanes)
    small = [swept_half_width(path.line, large=False) for path in paths]
    large = np.array([swept_half_width(path.line, large=True) for path in paths])
    rows = []
    for one, other, start, end, other_start, other_end, gap in overlaps([path.line for path in paths], large).tolist():
        same_entry = paths[one].source is paths[other].source
        large_only = gap > small[one] + small[other]
        zone = (start - _MARGIN, end + _MARGIN)
        other_zone = (other_start - _MARGIN, other_end + _MARGIN)
        waits = rules.gives_way(paths[one], paths[other], meets_sooner=start < other_start)
        rows.append((first + one, (first + other, *zone, *other_zone, waits, same_entry, large_only)))
        rows.append((first + other, (first + one, *other_zone, *zone, not waits, same_entry, large_only)))
    rows.sort()
    return np.array([row for _, row in rows], CONFLICT), np.array([owner for owner, _ in rows], np.int64)


def _links(network: Network) -> tuple[np.ndarray, np.ndarray]:
    """Each lane that leads into another, in order, and that other."""
    numbers = {lane: number for number, lane in enumerate(network.road_lanes)}
    links = []
    for number, path in enumerate(network.paths, start=len(numbers)):
        links += [(numbers[path.source], number), (number, numbers[path.target])]
    sources, targets = np.array(sorted(links), np.int32).reshape(-1, 2).T
    return sources, np.ascontiguousarray(targets)


def _leading_on(usable: np.ndarray, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Those of the `usable` lanes from which one can drive on for ever, given each link's source and target."""
    while True:
        has_a_way_on = np.zeros_like(usable)
        has_a_way_on[sources[usable[targets]]] = True
        if (has_a_way_on | ~usable).all():
            return usable
        usable = usable & has_a_way_on


def _have_room_for_large(network: Network, rules: Rules, props: shapely.STRtree) -> np.ndarray:
    fits = []
    for lane in network.road_lanes:
        must_wait = rules.controls[lane.arm] in (Control.SIGNAL, Control.STOP)
        is_too_short = must_wait and curves.length_of(lane.line) < _LARGE_APPROACH
        fits.append(lane.arm.section.lane_width >= _LARGE_LANE_WIDTH and not is_too_short)
    fits += [not path.turns_round for path in network.paths]
    solids = [network.streets.solid, props]
    too_tight = too_tight_for_large(network.road_lanes, network.paths, network.large_sweeps, solids)
    return np.array(fits, bool) & ~too_tight


def _popularity(rank: int) -> float:
    return 1.6 ** min(rank, 3)


def _lane_table(network: Network, rules: Rules, signals: dict[Signal, int]) -> np.ndarray:
    """With all that each lane has by itself."""
    junctions = {junction: number for number, junction in enumerate(network.junctions)}
    table = np.zeros(len(network.lines), LANE)
    _set_ranges_of_points(table, network.lines)
    for name in ("junction", "signal", "inner", "outer"):
        table[name] = NONE
    for number, lane in enumerate(network.road_lanes):
        row = table[number]
        row["width"] = lane.arm.section.lane_width
        row["speed_limit"] = lane.arm.end.speed_limit
        row["popularity"] = _popularity(lane.arm.street.rank)
        if lane.number > 0:
            row["outer"] = number - 1
        if lane.number + 1 < lane.arm.arriving:
            row["inner"] = number + 1
    dead_ends = {path.source.arm for path in network.paths if path.turns_round}
    for row, path in zip(table[len(network.road_lanes) :], network.paths, strict=True):
        entry = path.source.arm
        row["width"] = entry.section.lane_width
        row["speed_limit"] = max(entry.end.speed_limit, path.target.arm.end.speed_limit)
        row["popularity"] = _TURNING_ROUND if path.target.arm in dead_ends else _popularity(path.target.arm.street.rank)
        row["junction"] = junctions[path.junction]
        row["turn"] = path.turn
        row["control"] = rules.controls[entry]
        if entry in rules.signals:
            row["signal"] = signals[rules.signals[entry]]
    return table


def _walkway_tables(lines: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The walkways, and their points with no crossings yet."""
    walkways = np.zeros(len(lines), WALKWAY)
    _set_ranges_of_points(walkways, lines)
    walkways["is_loop"] = [np.array_equal(line[0].round(3), line[-1].round(3)) for line in lines]
    points = np.zeros(sum(map(len, lines)), WALK_POINT)
    points["x"], points["y"] = np.concatenate([np.empty((0, 2)), *lines]).T
    points["cos"], points["sin"] = np.concatenate([np.empty((0, 2)), *map(curves.tangents, lines)]).T
    points["crossing"] = NONE
    return walkways, points


def _crossing_tables(
    network: Network, walking: Walking, first_points: np.ndarray, walk_signals: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    """The crossings, each once in both directions, and their spans.

    Args:
        first_points: of each walkway.
        walk_signals: for each of `walking.crossings`.
    """
    crossings = np.zeros(2 * len(walking.crossings), CROSSING)
    lines: list[np.ndarray] = []
    for crossing, signal in zip(walking.crossings, walk_signals, strict=True):
        for order in (1, -1):
            start, end = crossing.ends[::order]
            row = crossings[len(lines)]
            lines.append(curves.resampled(crossing.line[::order]))
            row["start"] = first_points[start.walkway] + start.point
            row["end"] = first_points[end.walkway] + end.point
            row["end_walkway"] = end.walkway
            row["length"] = curves.length_of(lines[-1])
            row["signal"] = signal
            row["is_marked"] = crossing.site.is_marked
    lane_count = len(network.lines)
    reaches = np.array([_BERTH / 2] * lane_count + [_BERTH] * len(lines))
    found = overlaps(network.lines + lines, reaches, first_other=lane_count)
    found = np.sort(found[found["line"] < lane_count], order=["other", "line"])
    spans = np.zeros(len(found), SPAN)
    spans["lane"] = found["line"]
    spans["start"] = found["start"]
    spans["end"] = found["end"]
    spans["cleared"] = found["other_end"] + 0.8
    crossings["first_span"], crossings["end_span"] = _ranges(found["other"] - lane_count, len(crossings))
    return crossings, spans


def pack_lanes(network: Network, rules: Rules, walking: Walking, posts: Posts, props: shapely.STRtree) -> Lanes:
    """`props` are the footprints of the trees and furniture that stand there already."""
    distinct = dict.fromkeys([*rules.signals.values(), *rules.walk_signals.values()])
    signals = {signal: number for number, signal in enumerate(distinct)}
    heads = [(*mast.head, HEAD_HEIGHT, mast.heading, signals[rules.signals[arm]]) for arm, mast in posts.masts.items()]

    table = _lane_table(network, rules, signals)
    sources, targets = _links(network)
    table["first_successor"], table["end_successor"] = _ranges(sources, len(table))
    table["leads_on"] = _leading_on(np.ones(len(table), bool), sources, targets)
    table["takes_large"] = _leading_on(_have_room_for_large(network, rules, props), sources, targets)
    conflicts, owners = _conflicts(network, rules)
    table["first_conflict"], table["end_conflict"] = _ranges(owners, len(table))
    points = [_points(line, limit) for line, limit in zip(network.lines, table["speed_limit"].tolist(), strict=True)]

    walkways, walk_points = _walkway_tables(walking.walkways)
    crossed_arms = [crossing.site.arm for crossing in walking.crossings]
    walk_signals = [signals[rules.walk_signals[arm]] if arm in rules.walk_signals else NONE for arm in crossed_arms]
    crossings, spans = _crossing_tables(network, walking, walkways["first_point"], walk_signals)
    walk_points["crossing"][crossings["start"]] = np.arange(len(crossings))
    return Lanes(
        lanes=table,
        points=np.concatenate([np.empty(0, LANE_POINT), *points]),
        successors=targets,
        conflicts=conflicts,
        signals=np.array([(signal.cycle, signal.start, signal.green) for signal in signals], SIGNAL),
        heads=np.array(heads, SIGNAL_HEAD),
        walkways=walkways,
        walk_points=walk_points,
        crossings=crossings,
        spans=spans,
        bays=plan_parking(network, walking, table["takes_large"]),
        side=network.streets.side,
    )
