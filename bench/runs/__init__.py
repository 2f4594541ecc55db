"""Planning, executing and storing the grid of methods, datasets, settings and seeds."""
