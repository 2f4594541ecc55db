"""Baselines that learn no weights."""
