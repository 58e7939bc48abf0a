"""A network as the flat arrays of `Lanes`."""

import numpy as np

from dreamland.cities.lanes import curves
from dreamland.cities.lanes.control import Signal, gives_way
from dreamland.cities.lanes.kerbside import plan_parking, plan_walking
from dreamland.cities.lanes.network import Network, strays, swept_half_width
from dreamland.cities.lanes.overlaps import overlaps
from dreamland.world import geometry
from dreamland.world.lanes import CONFLICT, LANE, LANE_POINT, NONE, SIGNAL, SIGNAL_HEAD, Control, Lanes

_SIDEWAYS = 2.2  # m/s² in a bend
_BRAKING = 1.8  # m/s² before one
_MARGIN = 0.7  # m that a conflict is lengthened at each end, since lines have a point only each metre
_LARGE_LANE_WIDTH = 2.95  # m
_LARGE_ROAD_RADIUS = 35.0  # m
_LARGE_TURN_RADIUS = 6.0  # m
_LARGE_APPROACH = 15.0  # m, in which one can wait at a signal or a sign
_HEAD_HEIGHT = 4.9  # m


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


def _conflicts(network: Network) -> tuple[np.ndarray, np.ndarray]:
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
        waits = gives_way(paths[one], paths[other], network.rules, network.streets.side)
        rows.append((first + one, (first + other, *zone, *other_zone, waits, same_entry, large_only)))
        rows.append((first + other, (first + one, *other_zone, *zone, not waits, same_entry, large_only)))
    rows.sort()
    return np.array([row for _, row in rows], CONFLICT), np.array([owner for owner, _ in rows], np.int64)


def _leading_on(usable: np.ndarray, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Those of the `usable` lanes from which one can drive on for ever, given each link's source and target."""
    while True:
        has_a_way_on = np.zeros_like(usable)
        has_a_way_on[sources[usable[targets]]] = True
        if (has_a_way_on | ~usable).all():
            return usable
        usable = usable & has_a_way_on


def _have_room_for_large(network: Network) -> np.ndarray:
    fits = []
    for lane in network.road_lanes:
        must_wait = network.rules.controls[lane.arm] in (Control.SIGNAL, Control.STOP)
        fits.append(
            lane.arm.edge.section.lane_width >= _LARGE_LANE_WIDTH
            and curves.curvatures(lane.line).max() < 1 / _LARGE_ROAD_RADIUS
            and not (must_wait and curves.length_of(lane.line) < _LARGE_APPROACH)
        )
    straying = strays(network.road_lanes, network.paths, large=True)
    for path in network.paths:
        fits.append(path not in straying and curves.curvatures(path.line).max() < 1 / _LARGE_TURN_RADIUS)
    return np.array(fits, bool)


def _heads(network: Network, signals: dict[Signal, int]) -> np.ndarray:
    """One for each approach, over its kerbside lane."""
    rows = []
    for lane in network.road_lanes:
        if lane.number == 0 and lane.arm in network.rules.signals:
            direction = curves.tangents(lane.line)[-1]
            place = lane.line[-1] + 12 * direction
            rows.append((*place, _HEAD_HEIGHT, geometry.headings(-direction), signals[network.rules.signals[lane.arm]]))
    return np.array(rows, SIGNAL_HEAD)


def _lane_table(network: Network, signals: dict[Signal, int]) -> np.ndarray:
    """With all that each lane has by itself."""
    rules = network.rules
    junctions = {junction: number for number, junction in enumerate(network.junctions)}
    table = np.zeros(len(network.road_lanes) + len(network.paths), LANE)
    for name in ("junction", "signal", "inner", "outer"):
        table[name] = NONE
    for number, lane in enumerate(network.road_lanes):
        row = table[number]
        edge = lane.arm.edge
        row["width"] = edge.section.lane_width
        row["speed_limit"] = edge.street.speed_limit
        row["popularity"] = 1.6 ** min(edge.street.rank, 3)
        if lane.number > 0:
            row["outer"] = number - 1
        if lane.number + 1 < lane.arm.arriving:
            row["inner"] = number + 1
    for row, path in zip(table[len(network.road_lanes) :], network.paths, strict=True):
        entry = path.source.arm
        exit_street = path.target.arm.edge.street
        row["width"] = entry.edge.section.lane_width
        row["speed_limit"] = max(entry.edge.street.speed_limit, exit_street.speed_limit)
        row["popularity"] = 1.6 ** min(exit_street.rank, 3)
        row["junction"] = junctions[path.junction]
        row["turn"] = path.turn
        row["control"] = rules.controls[entry]
        if entry in rules.signals:
            row["signal"] = signals[rules.signals[entry]]
    return table


def pack_lanes(network: Network) -> Lanes:
    rules = network.rules
    distinct = dict.fromkeys([*rules.signals.values(), *rules.walk_signals.values()])
    signals = {signal: number for number, signal in enumerate(distinct)}
    lines = [lane.line for lane in network.road_lanes] + [path.line for path in network.paths]
    table = _lane_table(network, signals)
    table["pieces"] = [len(line) - 1 for line in lines]
    table["first_point"] = np.cumsum(table["pieces"] + 1) - table["pieces"] - 1
    table["length"] = [curves.length_of(line) for line in lines]

    numbers = {lane: number for number, lane in enumerate(network.road_lanes)}
    links = []
    for number, path in enumerate(network.paths, start=len(numbers)):
        links += [(numbers[path.source], number), (number, numbers[path.target])]
    sources, targets = np.array(sorted(links), np.int32).reshape(-1, 2).T
    table["first_successor"], table["end_successor"] = _ranges(sources, len(table))
    table["leads_on"] = _leading_on(np.ones(len(table), bool), sources, targets)
    table["takes_large"] = _leading_on(_have_room_for_large(network), sources, targets)
    conflicts, owners = _conflicts(network)
    table["first_conflict"], table["end_conflict"] = _ranges(owners, len(table))

    walking = plan_walking(network, lines)
    for crossing, site in zip(walking.crossings, walking.sites, strict=True):
        if site.arm in rules.walk_signals:
            crossing["signal"] = signals[rules.walk_signals[site.arm]]
    points = [_points(line, limit) for line, limit in zip(lines, table["speed_limit"].tolist(), strict=True)]
    return Lanes(
        lanes=table,
        points=np.concatenate([np.empty(0, LANE_POINT), *points]),
        successors=np.ascontiguousarray(targets),
        conflicts=conflicts,
        signals=np.array([(signal.cycle, signal.start, signal.green) for signal in signals], SIGNAL),
        heads=_heads(network, signals),
        walkways=walking.walkways,
        walk_points=walking.walk_points,
        crossings=walking.crossings,
        spans=walking.spans,
        bays=plan_parking(network, lines),
        side=network.streets.side,
    )
