"""The plugin contract. Everything that a method needs is importable from here."""

from methods.context import Context
from methods.corpus import Corpus, Input, Interactions, Items, Relations
from methods.embeddings import Embeddings
from methods.errors import Skip, UserError
from methods.method import Family, Method, MethodConfig, Profile, Range
from methods.registry import register
from methods.validation import Queries, Validation

__all__ = [
    "Context",
    "Corpus",
    "Embeddings",
    "Family",
    "Input",
    "Interactions",
    "Items",
    "Method",
    "MethodConfig",
    "Profile",
    "Queries",
    "Range",
    "Relations",
    "Skip",
    "UserError",
    "Validation",
    "register",
]
