"""`Lanes` in an archive of arrays. The kernels check no index, so all that becomes one is checked on reading."""

from collections.abc import Mapping

import numpy as np

from dreamland.cities.layout import MAX_SIDE
from dreamland.world import lanes as tables
from dreamland.world.lanes import NONE, Control, Lanes, Turn

_TYPES = {
    "lanes": tables.LANE,
    "points": tables.LANE_POINT,
    "successors": np.dtype(np.int32),
    "conflicts": tables.CONFLICT,
    "signals": tables.SIGNAL,
    "heads": tables.SIGNAL_HEAD,
    "walkways": tables.WALKWAY,
    "walk_points": tables.WALK_POINT,
    "crossings": tables.CROSSING,
    "spans": tables.SPAN,
    "bays": tables.BAY,
}
_LARGEST = 100 * MAX_SIDE  # of any number; a walkway can be far longer than its city is wide


def no_lanes() -> Lanes:
    """Those of a city with no usable road."""
    return Lanes(side=1, **{name: np.empty(0, dtype) for name, dtype in _TYPES.items()})


def lane_arrays(lanes: Lanes) -> dict[str, np.ndarray]:
    """An array for each column of each table, so that nothing depends on how a row is laid out in memory."""
    arrays = {"lanes/side": np.array(lanes.side, np.int8), "lanes/successors": lanes.successors}
    for name, dtype in _TYPES.items():
        for column in dtype.names or ():
            arrays[f"lanes/{name}/{column}"] = getattr(lanes, name)[column]
    return arrays


def _require(holds: np.ndarray | np.bool_ | bool, what: str) -> None:
    if not np.all(holds):
        raise ValueError(f"its lanes are damaged: {what}")


def _read_column(archive: Mapping[str, np.ndarray], key: str, dtype: np.dtype) -> np.ndarray:
    column = archive[key]
    _require(column.ndim == 1 and column.dtype == dtype, f"{key} is not a column of {dtype}")
    _require(dtype.kind != "f" or bool((np.abs(column) < _LARGEST).all()), f"{key} is too large, or not finite")
    return column


def _read_table(archive: Mapping[str, np.ndarray], name: str) -> np.ndarray:
    dtype = _TYPES[name]
    if dtype.names is None:
        return _read_column(archive, f"lanes/{name}", dtype)
    columns = {column: _read_column(archive, f"lanes/{name}/{column}", dtype[column]) for column in dtype.names}
    lengths = {len(column) for column in columns.values()}
    _require(len(lengths) == 1, f"the columns of {name} differ in length")
    table = np.zeros(lengths.pop(), dtype)
    for column, values in columns.items():
        table[column] = values
    return table


def _are_rows(numbers: np.ndarray, table: np.ndarray) -> np.ndarray:
    return (numbers >= 0) & (numbers < len(table))


def _are_rows_or_none(numbers: np.ndarray, table: np.ndarray) -> np.ndarray:
    return _are_rows(numbers, table) | (numbers == NONE)


def _are_ranges(owners: np.ndarray, name: str, table: np.ndarray) -> np.ndarray:
    first = owners[f"first_{name}"]
    end = owners[f"end_{name}"]
    return (first >= 0) & (first <= end) & (end <= len(table))


def _have_their_points(lines: np.ndarray, points: np.ndarray) -> bool:
    """Lanes or walkways, whose points follow one another in their table."""
    counts = lines["pieces"].astype(np.int64) + 1
    follow = np.array_equal(lines["first_point"], np.cumsum(counts) - counts) and counts.sum() == len(points)
    return bool(follow and (counts > 1).all() and (lines["length"] > 0).all())


def _check_driving(lanes: Lanes) -> None:
    table = lanes.lanes
    is_road = table["junction"] == NONE
    roads = table[is_road]
    _require(_have_their_points(table, lanes.points), "a lane lacks its points")
    _require(is_road[: len(roads)].all() and _are_rows_or_none(table["junction"], table).all(), "a junction is unknown")
    _require(
        _are_rows_or_none(table["inner"], roads) & _are_rows_or_none(table["outer"], roads), "a neighbour is unknown"
    )
    _require((table["width"] > 0) & (table["speed_limit"] > 0) & (table["popularity"] > 0), "a size is not positive")
    _require(np.isin(table["turn"], list(Turn)) & np.isin(table["control"], list(Control)), "a rule is unknown")
    _require(_are_rows_or_none(table["signal"], lanes.signals), "a lane's signal is unknown")
    _require((table["signal"] != NONE) == (table["control"] == Control.SIGNAL), "a lane lacks its signal")
    _require(_are_rows(lanes.heads["signal"], lanes.signals), "a light's signal is unknown")
    _require(lanes.signals["cycle"] > 0, "a signal has no cycle")
    _require(_are_ranges(table, "conflict", lanes.conflicts), "a lane lacks its conflicts")
    _require(_are_rows(lanes.conflicts["other"], table), "a conflict's lane is unknown")
    _require(~is_road[lanes.conflicts["other"]], "a conflict is not in a junction")
    _require(_are_ranges(table, "successor", lanes.successors), "a lane lacks its successors")
    _require(_are_rows(lanes.successors, table), "a successor is unknown")
    _require(is_road | (table["end_successor"] - table["first_successor"] == 1), "a turning path leads nowhere")
    for flag in ("leads_on", "takes_large"):
        flagged_so_far = np.concatenate([[0], np.cumsum(table[flag][lanes.successors])])
        has_a_way_on = flagged_so_far[table["end_successor"]] > flagged_so_far[table["first_successor"]]
        _require(has_a_way_on | ~table[flag], f"a lane that has `{flag}` leads nowhere")


def _check_walking(lanes: Lanes) -> None:
    crossings = lanes.crossings
    _require(_have_their_points(lanes.walkways, lanes.walk_points), "a walkway lacks its points")
    _require(_are_rows_or_none(lanes.walk_points["crossing"], crossings), "a crossing is unknown")
    _require(_are_rows(crossings["start"], lanes.walk_points), "a crossing's start is unknown")
    _require(_are_rows(crossings["end_walkway"], lanes.walkways), "a crossing's walkway is unknown")
    reached = lanes.walkways[crossings["end_walkway"]]
    along = crossings["end"].astype(np.int64) - reached["first_point"]
    _require((along >= 0) & (along <= reached["pieces"]) & (crossings["length"] > 0), "a crossing's end is unknown")
    _require(_are_rows_or_none(crossings["signal"], lanes.signals), "a crossing's signal is unknown")
    _require(_are_ranges(crossings, "span", lanes.spans), "a crossing lacks its spans")
    _require(_are_rows(lanes.spans["lane"], lanes.lanes), "a span's lane is unknown")


def read_lanes(archive: Mapping[str, np.ndarray]) -> Lanes:
    """The inverse of `lane_arrays`. Raises a ValueError if they do not hold together."""
    side = archive["lanes/side"].tolist()
    _require(side in (1, -1), "they keep to neither side")
    lanes = Lanes(side=int(side), **{name: _read_table(archive, name) for name in _TYPES})
    _check_driving(lanes)
    _check_walking(lanes)
    return lanes
