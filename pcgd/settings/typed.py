"""One section of a config becomes one dataclass, or an error that names the key."""

import math
from collections.abc import Collection, Iterable
from dataclasses import fields
from typing import Any, cast, get_origin

from omegaconf import MissingMandatoryValue, OmegaConf, ValidationError

from pcgd.errors import InvalidValue, UserError, require, require_choice, suggest


def section(key: str, value: object) -> dict[str, Any]:
    require(isinstance(value, dict), key, value, f"must hold keys, as in {key}.<key>=<value>")
    return dict(cast(dict[str, Any], value))


def keys(cls: type) -> list[str]:
    return [own.name for own in fields(cls)]


def require_known(values: Iterable[str], known: Collection[str], prefix: str) -> None:
    for name in values:
        if name not in known:
            raise UserError(f"Unknown key {prefix}{name} ({suggest(name, known)})")


def typed[T](cls: type[T], values: object, key: str = "") -> T:
    """Check and convert `values`, the section at `key`. The dataclass checks its own ranges."""
    prefix = key and f"{key}."
    schema = OmegaConf.structured(cls)
    OmegaConf.set_readonly(schema, False)
    types = {field.name: field.type for field in fields(cast(Any, cls))}
    given = section(key, values)
    require_known(given, types, prefix)
    for name, value in given.items():
        if get_origin(types[name]) is list:
            require(isinstance(value, list), prefix + name, value, "must be a list, as in [1,2]")
        for item in value if isinstance(value, list) else [value]:
            require(not isinstance(item, dict | list), prefix + name, value, "must not be nested")
            require(not isinstance(item, float) or math.isfinite(item), prefix + name, value, "must be finite")
        try:
            schema[name] = _literal(value)
        except ValidationError:
            raise InvalidValue(prefix + name, value, f"must be {_describe(types[name])}") from None
    try:
        return cast(T, OmegaConf.to_object(schema))
    except MissingMandatoryValue as error:
        raise UserError(f"Missing key {prefix}{error.key!s}") from None
    except InvalidValue as error:
        raise InvalidValue(prefix + error.key, error.value, error.rule) from None


def tagged[T](classes: dict[str, type[T]], tag: str, values: object, key: str) -> T:
    """Like `typed`, with the dataclass chosen by the section's `tag` key."""
    name = section(key, values).get(tag)
    require_choice(f"{key}.{tag}", name, classes)
    return typed(classes[str(name)], values, key)


def _literal(value: object) -> object:
    """People type 1e4 for a count, and YAML makes it a float."""
    if isinstance(value, list):
        return [_literal(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _describe(annotation: object) -> str:
    words = {"int": "a whole number", "float": "a number", "bool": "true or false", "str": "text"}
    word = next(word for name, word in words.items() if name in str(annotation))
    return f"a list, each item {word}" if get_origin(annotation) is list else word
