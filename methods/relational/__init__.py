"""REL-only methods: RecBole models trained on the log alone."""
