"""Fitted state as a typed record, kept in the cache as plain arrays."""

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, TypeAliasType, get_args, get_origin, get_type_hints

from scipy.sparse import csr_array

from methods.context import Context
from methods.corpus import Array


def fitted_record[R](context: Context, name: str, kind: type[R], fit: Callable[[], R]) -> R:
    """Like `context.fitted`, for a dataclass.

    Its fields may be arrays, `csr_array`s, numbers, text, such dataclasses, dictionaries from text to these, or `None`.
    """
    return _restored(kind, name, context.fitted(name, lambda: _flattened(fit(), name)))


def _flattened(value: Any, path: str) -> dict[str, Any]:
    if isinstance(value, csr_array):
        parts = {"data": value.data, "indices": value.indices, "indptr": value.indptr, "shape": value.shape}
    elif isinstance(value, dict):
        parts = {"keys": list(value), **{str(place): part for place, part in enumerate(value.values())}}
    elif is_dataclass(value):
        parts = {each.name: getattr(value, each.name) for each in fields(value)}
    else:
        return {} if value is None else {path: value}
    return {key: array for name, part in parts.items() for key, array in _flattened(part, f"{path}.{name}").items()}


def _restored(kind: Any, path: str, arrays: Mapping[str, Array]) -> Any:
    if not any(f"{key}.".startswith(f"{path}.") for key in arrays):
        return None
    if isinstance(kind, UnionType):
        (kind,) = set(get_args(kind)) - {NoneType}
    if isinstance(kind, TypeAliasType):
        return _restored(kind.__value__, path, arrays)
    if kind is csr_array:
        data, indices, indptr, shape = (arrays[f"{path}.{part}"] for part in ("data", "indices", "indptr", "shape"))
        return csr_array((data, indices, indptr), shape=tuple(shape))
    if get_origin(kind) is dict:
        keys = arrays[f"{path}.keys"].tolist()
        return {key: _restored(get_args(kind)[1], f"{path}.{place}", arrays) for place, key in enumerate(keys)}
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(**{name: _restored(hint, f"{path}.{name}", arrays) for name, hint in get_type_hints(kind).items()})
    return arrays[path].item() if kind in (int, float, bool, str) else arrays[path]
