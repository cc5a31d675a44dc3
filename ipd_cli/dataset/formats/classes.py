"""What the class names of other tools' formats mean."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from ipd_cli.choices import Kind
from ipd_cli.errors import IpdError

K = TypeVar("K")

CLASS_NAME: dict[Kind, str] = {"faces": "face", "bodies": "person"}
_IMPORTANT = re.compile(
    r"important|lead|vip|(important|lead|vip|main|key)[ _-]?(person|people|face|player)", re.I
)
_ORDINARY = re.compile(
    r"(un|no[nt][ _-]?)important.*|persons?|people|faces?|heads?|body|players?|others?", re.I
)

log = logging.getLogger(__name__)


def people_classes(names: Mapping[K, str], kind: Kind, path: Path) -> dict[K, bool]:
    """The classes that are people, and whether each one means important."""
    important = {key for key, name in names.items() if _IMPORTANT.fullmatch(name.strip())}
    ordinary = {key for key, name in names.items() if _ORDINARY.fullmatch(name.strip())}
    if set(CLASS_NAME.values()) <= {name.lower() for name in names.values()}:
        other_kind = {"face", "person"} - {CLASS_NAME[kind]}  # each person would count twice
        ordinary -= {key for key, name in names.items() if name.lower() in other_kind}
    if not ordinary and len(names) - len(important) == 1:
        ordinary = set(names) - important
    if not ordinary and (not important or len(names) > len(important)):
        raise IpdError(
            f"{path}: none of its classes is clearly people. Name one {CLASS_NAME[kind]}, and mark "
            "leads with a class or an attribute named important."
        )
    ignored = names.keys() - ordinary - important
    if ignored or not all(_ORDINARY.fullmatch(names[key]) for key in ordinary):
        log.warning(
            "%s: taking %s as people, %s as important, and ignoring %s.",
            path,
            *(_listed(names, keys) for keys in (ordinary, important, ignored)),
        )
    return {key: key in important for key in important | ordinary}


def _listed(names: Mapping[K, str], keys: set[K]) -> str:
    some = sorted(repr(names[key]) for key in keys)
    more = f" and {len(some) - 5} more" if len(some) > 5 else ""
    return ", ".join(some[:5]) + more or "no class"
