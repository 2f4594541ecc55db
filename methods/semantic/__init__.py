"""SEM-only methods: encoders of titles and images."""
