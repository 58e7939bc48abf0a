"""Scripts that the benchmarks run in processes of their own. The package itself imports none of them."""
