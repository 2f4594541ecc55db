"""Cross-Item Relational Pre-training (CIRP) as a library."""
