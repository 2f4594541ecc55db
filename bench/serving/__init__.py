"""Putting a method to work: completing bundles and exporting vectors."""
