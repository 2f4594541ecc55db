"""Pretrained two-tower models behind one trainable interface."""
