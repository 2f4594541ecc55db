"""REL-SEM methods: content and relations together."""
