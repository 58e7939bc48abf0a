"""From a city's roads to its lanes.

`streets` says what the map has, and `graph` cuts that into edges between nodes. `junctions` joins near nodes and fits
the edges between them, `turns` finds the paths through each junction, and `control` decides who goes first. `network`
runs these in turn, and `packing` makes the arrays that traffic reads.
"""
