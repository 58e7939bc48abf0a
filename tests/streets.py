"""Small street maps as OSM files, and questions about the lanes that they give. Places are in metres."""

import maps
import numpy as np
import shapely

from dreamland.cities import read_layout
from dreamland.cities.lanes.network import plan_network
from dreamland.cities.lanes.plan import plan_streets
from dreamland.cities.lanes.sides import side_of
from dreamland.cities.lanes.streets import street_map
from dreamland.cities.space.obstacles import plan_of as plan_of_assets
from dreamland.world.lanes import NONE

MIDDLE = (0, 0)
ENDS = {"west": (-100, 0), "east": (100, 0), "south": (0, -100), "north": (0, 100)}
BBOX = (*maps.degrees((-150, -150)), *maps.degrees((150, 150)))


def crossroads(highway="residential", **tags):
    """Ways 1 to 4, which run from each of `ENDS` to the middle, with a node 15 m before it. `tags` are by the end."""
    return [
        ({"highway": highway} | tags.get(name, {}), [(x, y), (0.15 * x, 0.15 * y), MIDDLE])
        for name, (x, y) in ENDS.items()
    ]


def elements(ways, nodes=None, restrictions=()):
    """`nodes` are tags by place. A restriction is its tags and its from, via and to: ways' numbers, or a place."""
    ids = {place: number for number, place in enumerate(dict.fromkeys(p for _, line in ways for p in line), 1)}
    found = []
    for place, number in ids.items():
        longitude, latitude = maps.degrees(place)
        found.append(
            {"type": "node", "id": number, "lon": longitude, "lat": latitude, "tags": (nodes or {}).get(place, {})}
        )
    for number, (tags, line) in enumerate(ways, 1):
        found.append({"type": "way", "id": number, "tags": tags, "nodes": [ids[place] for place in line]})
    for number, (tags, *members) in enumerate(restrictions, 1):
        listed = [
            {"type": "node", "ref": ids[member], "role": role}
            if member in ids
            else {"type": "way", "ref": member, "role": role}
            for role, member in zip(("from", "via", "to"), members, strict=True)
        ]
        found.append({"type": "relation", "id": number, "tags": {"type": "restriction"} | tags, "members": listed})
    return found


def plan_of(layout, driving_side=None):
    return plan_streets(plan_network(street_map(layout, side_of(layout, driving_side))))


def read(folder, *arguments, **options):
    """The layout of `elements`."""
    (folder / "map.osm").write_text(maps.xml(elements(*arguments, **options)), encoding="utf-8")
    return read_layout(folder / "map.osm", BBOX)


def lanes_at(lanes, place, direction, reach=12):
    """The road lanes that pass a place in a direction, from left to right."""
    found = []
    for number in np.flatnonzero(lanes.lanes["junction"] == NONE):
        line = lanes.line(number)
        along = (line - place) @ direction
        right = (line - place) @ (direction[1], -direction[0])
        nearest = np.abs(along).argmin()
        if along[0] < 0 < along[-1] and np.ptp(along) > np.ptp(right) and abs(right[nearest]) < reach:
            found.append((right[nearest], number))
    return [number for _, number in sorted(found)]


def successors(lanes, number):
    return lanes.successors[lanes.lanes["first_successor"][number] : lanes.lanes["end_successor"][number]]


def arriving(lanes, end):
    """The lanes that lead from one of `ENDS` to the middle, from left to right."""
    return lanes_at(lanes, 0.4 * np.array(ENDS[end]), -np.array(ENDS[end]) / 100)


def exit_of(lanes, path):
    """Which of `ENDS` a turning path leads towards."""
    line = lanes.line(successors(lanes, path)[0])
    return max(ENDS, key=lambda end: (line[-1] - line[0]) @ ENDS[end])


def exits(lanes, end):
    """For each arriving lane, the ends that it leads to."""
    return [{exit_of(lanes, path) for path in successors(lanes, lane)} for lane in arriving(lanes, end)]


def path(lanes, start, end):
    return next(p for lane in arriving(lanes, start) for p in successors(lanes, lane) if exit_of(lanes, p) == end)


def gives_way(lanes, one, other):
    """Whether a path waits for another that it meets. Each is given by its two ends."""
    row = lanes.lanes[path(lanes, *one)]
    conflicts = lanes.conflicts[row["first_conflict"] : row["end_conflict"]]
    (waits,) = conflicts["gives_way"][conflicts["other"] == path(lanes, *other)]
    return waits


def controls(lanes):
    """By the end that traffic comes from."""
    return {end: lanes.lanes["control"][successors(lanes, arriving(lanes, end)[0])[0]] for end in ENDS}


def shapes(lanes):
    return np.array([shapely.LineString(lanes.line(number)) for number in range(len(lanes.lanes))], object)


def surface(city, *kinds):
    """What a city's assets of these kinds cover, grown by a centimetre to close the seams between triangles."""
    area = plan_of_assets(city, kinds).buffer(0.01, quad_segs=1)
    shapely.prepare(area)
    return area
