"""What the names of other tools' classes, splits and uploads mean."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote

from ipd_cli.errors import IpdError, log
from ipd_cli.types import Kind, Split

CLASS_NAME: dict[Kind, str] = {"faces": "face", "bodies": "person"}
SPLIT_NAMES: dict[str, Split] = {
    **dict.fromkeys(("train", "training", "unlabelled", "unlabeled"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev", "minival"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_PERSON = "persons?|people|faces?|players?"
_IMPORTANT = rf"(is[ _-]?)?(important|lead|vip)|(important|lead|vip|main|key)[ _-]?({_PERSON})"
_ORDINARY = rf"(un|no[nt][ _-]?)important.*|{_PERSON}|heads?|body|others?"


def split_named(name: str) -> Split | None:
    """By the one word for a split in a name such as instances_Train, val2017 or test_set."""
    splits = {SPLIT_NAMES[w] for w in re.findall("[a-z]+", name.lower()) if w in SPLIT_NAMES}
    return splits.pop() if len(splits) == 1 else None


def means_important(name: str) -> bool:
    return bool(re.fullmatch(_IMPORTANT, name.strip(), re.I))


def people_classes[K](
    names: Mapping[K, str], boxes: Counter[K], kind: Kind, path: Path
) -> dict[K, bool]:
    """The classes that are people, and whether each one means important.

    `boxes` counts each class's. One without any never displaces one that has some.
    """
    important = {key for key, name in names.items() if means_important(name)}
    used = {key for key in names if boxes[key]}
    others = used - important
    if set(CLASS_NAME.values()) <= {name.lower() for name in names.values()}:
        other_kind = {"face", "person"} - {CLASS_NAME[kind]}  # each person would count twice
        others -= {key for key in others if names[key].lower() in other_kind}
    ordinary = {key for key in others if re.fullmatch(_ORDINARY, names[key].strip(), re.I)}
    guessed = not ordinary and len(others) == 1
    if guessed:
        ordinary = others
    ignored = used - ordinary - important
    if ignored and not ordinary:
        raise IpdError(
            f"{path}: none of its classes is clearly people: {_listed(names, ignored)}. Name one "
            f"{CLASS_NAME[kind]}, and mark leads with a class or an attribute named important."
        )
    if ignored or guessed:
        listed = (_listed(names, keys) for keys in (ordinary, important, ignored))
        log.warning("%s: taking %s as people, %s as important, and ignoring %s.", path, *listed)
    return {key: key in important for key in important | ordinary}


def _listed[K](names: Mapping[K, str], keys: set[K]) -> str:
    some = sorted(repr(names[key]) for key in keys)
    more = f" and {len(some) - 5} more" if len(some) > 5 else ""
    return ", ".join(some[:5]) + more or "no class"


def before_upload(name: str) -> str:
    """A photo's own name, from Label Studio's: a URL, with eight hex digits before the name."""
    return re.sub(r"(^|.*/)([0-9a-f]{8}(-|__))+", "", unquote(name.rpartition("?d=")[2]))
