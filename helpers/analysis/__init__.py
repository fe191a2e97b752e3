"""Geometry, fixed points, basins and probes: arrays in, named results out. Nothing here draws."""
