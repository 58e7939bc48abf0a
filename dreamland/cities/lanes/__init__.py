"""From a city's roads to its lanes, and to all that shows them. docs/lanes.md has the rules.

`streets` says what the map has, and `graph` cuts that into edges between nodes. `junctions` joins near nodes and fits
the edges between them, `roads` lays their lanes, `turns` finds the paths through each junction, and `paving` the kerbs.
`network` runs these in turn.

`plan` then finishes a network: `walking` and `parking` fill the kerbside, `posts` puts up signs and signals, `control`
decides who goes first, `paint` draws the lines, and `packing` makes the arrays that traffic reads and `storage` keeps.
"""
