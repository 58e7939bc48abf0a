"""From a city's roads to its lanes, and to all that shows them. docs/lanes.md has the rules.

`streets` says what the map has, and `graph` cuts that into edges between nodes. `junctions` joins near nodes and fits
the edges between them, and `roads` lays their lanes. `ways` and `turns` find the paths through each junction, and
`paving` the kerbs. `network` runs these in turn.

`plan` then finishes a network: `walking` and `parking` fill the kerbside, `posts` puts up signs and masts, `signals`
and `control` decide who goes first, and `paint` draws the lines. `packing` makes the arrays, and `storage` keeps them.
"""
