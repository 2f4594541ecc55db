"""From embeddings to ranks, metrics and their uncertainty."""
