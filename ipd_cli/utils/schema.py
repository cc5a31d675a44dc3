"""JSON and TOML, checked against the dataclasses that describe them."""

import dataclasses
import json
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from ipd_cli.errors import IpdError


class Strict:
    """A base for dataclasses that people fill in: a misspelt key is an error, not a default."""

    __pydantic_config__ = ConfigDict(extra="forbid", allow_inf_nan=False)


def parse[T](schema: type[T], values: object, where: Path | str) -> T:
    try:
        return TypeAdapter(schema).validate_python(values)
    except ValidationError as error:
        first = error.errors()[0]
        problem = first["msg"].removeprefix("Value error, ")
        if first["type"] == "unexpected_keyword_argument":
            problem = "there is no such setting"
        key = ".".join(map(str, first["loc"]))
        raise IpdError(": ".join(filter(None, [str(where), key, f"{problem}."]))) from error


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise IpdError(f"{path} is not UTF-8, as TOML must be. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        escape = re.search("hex value|Unescaped", str(error))
        hint = " Put a Windows path in single quotes." if escape else ""
        raise IpdError(f"{path} is not valid TOML: {error}.{hint}") from error


def versioned(record: Any, version: int) -> dict[str, Any]:
    """A dataclass as it is stored: its fields, led by the version of their format."""
    return {"format": version, **dataclasses.asdict(record)}


def parse_versioned[T](
    schema: type[T],
    text: str | bytes,
    version: int,
    where: Path,
    migrate: Callable[[T, int], T] | None = None,
) -> T:
    """The inverse of `versioned`, from JSON. `migrate` is given the record and its version."""
    try:
        values = json.loads(text)
        stored = int(values.pop("format"))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise IpdError(f"{where} is damaged or was not written by ipd.") from error
    if stored > version:
        raise IpdError(f"{where} comes from a newer release (format {stored}). Upgrade ipd.")
    record = parse(schema, values, where)
    return migrate(record, stored) if migrate else record
