"""`blend`: cheap signals, mixed by weights that are learned from the log."""
