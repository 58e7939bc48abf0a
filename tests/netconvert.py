"""A city's lanes measured against SUMO's netconvert. Run it with a folder of maps, for the table in docs/lanes.md."""

import bz2
import gzip
import json
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import maps
import numpy as np
import shapely
from scipy import sparse
from scipy.spatial import KDTree

from dreamland.cities import read_layout
from dreamland.cities.lanes.network import plan_network
from dreamland.cities.lanes.plan import plan_streets
from dreamland.cities.lanes.sides import side_of
from dreamland.cities.lanes.streets import street_map

NETCONVERT = shutil.which("netconvert")
OPTIONS = (
    "--geometry.remove --junctions.join --osm.turn-lanes --no-turnarounds --offset.disable-normalization "
    "--keep-edges.by-vclass passenger --remove-edges.by-type highway.service,highway.track --no-warnings"
)
MAPS = (
    "sydney.osm",
    "helsinki.osm.pbf",
    "barcelona.overpass.json",
    "west_oakland.osm.bz2",
    "cairo.overpass.osm.xml.gz",
)
STEP = 2.0  # m between the points of a graph
NEAR = 8.0  # m between the same road in two networks
AWAY = 6  # points before and after a junction, at which a movement starts and ends
DETOUR = 30.0  # m that a movement may be longer in the other network
MARGIN = 15.0  # m at the city's edge that are not compared


class Lane(NamedTuple):
    line: np.ndarray
    is_road: bool
    successors: list
    neighbours: list


class Graph:
    """Lanes as points, joined along each lane, into its successors and across to its neighbours."""

    def __init__(self, lanes):
        self.lanes = lanes
        self.rows = {}
        points = []
        for name, lane in lanes.items():
            line = shapely.LineString(lane.line)
            points.append(
                shapely.get_coordinates(line.interpolate(np.linspace(0, line.length, int(line.length / STEP) + 2)))
            )
            first = self.rows[next(reversed(self.rows))][-1] + 1 if self.rows else 0
            self.rows[name] = first + np.arange(len(points[-1]))
        self.points = np.concatenate(points)
        steps = np.concatenate([np.gradient(line, axis=0) for line in points])
        self.weights = np.hypot(*steps.T) * np.concatenate([np.full(len(line), 1 - 1 / len(line)) for line in points])
        self.directions = steps / np.maximum(np.hypot(*steps.T), 1e-9)[:, None]
        self.is_road = np.concatenate([np.full(len(rows), lanes[name].is_road) for name, rows in self.rows.items()])
        links = set()
        for name, rows in self.rows.items():
            links.update(pairwise(rows))
            links.update((rows[-1], self.rows[other][0]) for other in lanes[name].successors)
            for other in lanes[name].neighbours:
                beside = np.linspace(self.rows[other][0], self.rows[other][-1], len(rows)).round().astype(int)
                links.update(zip(rows, beside, strict=True))
        starts, ends = np.array(sorted(links)).T
        lengths = np.hypot(*(self.points[starts] - self.points[ends]).T) + 1e-3
        self.matrix = sparse.csr_array((lengths, (starts, ends)), shape=(len(self.points),) * 2)
        self.tree = KDTree(self.points)

    def matches(self, point, direction):
        """The points near one of another network, at which traffic goes the same way."""
        near = np.array(self.tree.query_ball_point(point, NEAR), int)
        return near[self.directions[near] @ direction > 0.8]

    def _roads_after(self, name, length=0.0):
        for other in self.lanes[name].successors:
            if self.lanes[other].is_road:
                yield other, length
            else:
                yield from self._roads_after(other, length + self.weights[self.rows[other]].sum())

    def _road_of(self, name):
        found = {name}
        while more := {other for own in found for other in self.lanes[own].neighbours} - found:
            found |= more
        return frozenset(found)

    def movements(self):
        """For each two roads that a junction joins, with a choice or a merge: two points, and the length between."""
        found = {}
        for name, lane in self.lanes.items():
            for other, length in self._roads_after(name) if lane.is_road else ():
                ends = self.rows[name][-AWAY:][0], self.rows[other][:AWAY][-1]
                if self.directions[ends[0]] @ self.directions[ends[1]] > -0.9:
                    found[self._road_of(name), self._road_of(other)] = (*ends, length + 2 * AWAY * STEP)
        exits = defaultdict(int)
        entries = defaultdict(int)
        for source, target in found:
            exits[source] += 1
            entries[target] += 1
        return [movement for (source, target), movement in found.items() if exits[source] > 1 or entries[target] > 1]


def our_graph(lanes):
    found = {}
    for number, lane in enumerate(lanes.lanes):
        successors = lanes.successors[lane["first_successor"] : lane["end_successor"]].tolist()
        neighbours = [int(other) for other in (lane["inner"], lane["outer"]) if other >= 0]
        found[number] = Lane(lanes.line(number), lane["junction"] < 0, successors, neighbours)
    return Graph(found)


def as_xml(path, target):
    """netconvert reads only XML. Roads that Dreamland does not draw are left out of it."""
    if path.suffix == ".pbf":
        import osmium

        with osmium.SimpleWriter(target) as writer:
            for item in osmium.FileProcessor(path):
                writer.add(item)
    elif path.suffix == ".json":
        elements = json.loads(path.read_bytes())["elements"]
        elements.sort(key=lambda item: (["node", "way", "relation"].index(item["type"]), item["id"], "tags" in item))
        target.write_text(maps.xml(list({(item["type"], item["id"]): item for item in elements}.values())), "utf-8")
    else:
        target.write_bytes({".gz": gzip.decompress, ".bz2": bz2.decompress}.get(path.suffix, bytes)(path.read_bytes()))
    tree = ElementTree.parse(target)
    for way in tree.findall("way"):
        if any(tag.get("k") == "tunnel" and tag.get("v") != "no" for tag in way.iter("tag")):
            tree.getroot().remove(way)
    tree.write(target, "utf-8")


def sumo_graph(path, layout, side):
    with tempfile.TemporaryDirectory() as scratch:
        as_xml(path, Path(scratch, "map.osm"))
        projection = "+proj=aeqd +lon_0={} +lat_0={} +ellps=WGS84".format(*layout.origin)
        command = [NETCONVERT, "--osm-files", "map.osm", "-o", "net.xml", "--proj", projection, *OPTIONS.split()]
        subprocess.run([*command, "--lefthand", str(side == -1)], cwd=scratch, check=True, capture_output=True)
        net = ElementTree.parse(Path(scratch, "net.xml"))
    found = {}
    for edge in net.iter("edge"):
        lanes = [lane for lane in edge.iter("lane") if "passenger" in lane.get("allow", "passenger")]
        for lane in lanes:
            line = np.array([point.split(",")[:2] for point in lane.get("shape").split()], float)
            is_road = edge.get("function") != "internal"
            neighbours = [other.get("id") for other in lanes if other is not lane and is_road]
            found[lane.get("id")] = Lane(line, is_road, [], neighbours)
    for link in net.iter("connection"):
        source = f"{link.get('from')}_{link.get('fromLane')}"
        target = link.get("via", f"{link.get('to')}_{link.get('toLane')}")
        if source in found and target in found:
            found[source].successors.append(target)
    return Graph(found)


class Agreement(NamedTuple):
    """How much of one network is in another."""

    kilometres: float  # of its lanes between junctions
    covered: float  # the share of those beside which the other has a lane that goes the same way
    movements: int  # between roads that both have
    shared: float  # the share of those that can be driven in the other
    uncovered: np.ndarray  # points (N, 2)
    unshared: list  # the two ends of each


def agreement(own, other, bounds):
    inside = shapely.contains_xy(shapely.box(*bounds).buffer(-MARGIN), own.points)
    rows = np.flatnonzero(own.is_road & inside)
    is_covered = np.array([len(other.matches(own.points[row], own.directions[row])) > 0 for row in rows])
    count = 0
    unshared = []
    for start, end, length in own.movements():
        starts = other.matches(own.points[start], own.directions[start])
        ends = other.matches(own.points[end], own.directions[end])
        if inside[start] and inside[end] and len(starts) and len(ends):
            count += 1
            distances = sparse.csgraph.dijkstra(other.matrix, indices=starts, limit=length + DETOUR, min_only=True)
            if not np.isfinite(distances[ends]).any():
                unshared.append(own.points[[start, end]])
    weights = own.weights[rows]
    covered = weights[is_covered].sum() / weights.sum()
    return Agreement(
        weights.sum() / 1e3, covered, count, 1 - len(unshared) / count, own.points[rows[~is_covered]], unshared
    )


def compare(path):
    """netconvert's network in Dreamland's, and Dreamland's in netconvert's."""
    layout = read_layout(path)
    side = side_of(layout)
    ours = our_graph(plan_streets(plan_network(street_map(layout, side))).lanes)
    theirs = sumo_graph(path, layout, side)
    return agreement(theirs, ours, layout.bounds), agreement(ours, theirs, layout.bounds)


if __name__ == "__main__":
    for name in MAPS:
        cells = [
            f"{side.kilometres:.1f} | {side.covered:.0%} | {side.movements} | {side.shared:.0%}"
            for side in compare(Path(sys.argv[1], name))
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
