"""The stored results: their format, and their folder."""
