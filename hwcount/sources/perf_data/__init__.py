"""Files from `perf c2c record` and `perf mem record`. No size or count in them is trusted."""
