"""Living traffic on a city's `Lanes`, compiled, for many worlds in one call."""
