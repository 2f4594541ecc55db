"""Training code that the relation-only models and the graph fusions share."""
