"""A small synthetic shop, in which both looks and complements decide what goes together."""

from bench.data.demo.shop import write_demo

__all__ = ["write_demo"]
