"""A folder of photos, and the labels that name them."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from ipd_cli.dataset.candidates import Candidate, Label, Labels
from ipd_cli.dataset.store import Skipped
from ipd_cli.errors import IpdError
from ipd_cli.photos import files_under, is_photo


def from_folder(folder: Path, labels: Labels) -> Iterator[Candidate | Skipped]:
    if not folder.is_dir():
        raise IpdError(f"{folder} is not a folder. Name the folder that holds the photos.")
    names = [path.relative_to(folder).as_posix() for path in files_under(folder) if is_photo(path)]
    if not names:
        raise IpdError(f"{folder} holds no photos.")
    labelled, unmatched = attach(labels, names, folder)
    yield from unmatched
    for name in names:
        label = labelled.get(name, Label())
        yield (
            label
            if isinstance(label, Skipped)
            else Candidate(name, folder / name, str(folder), label)
        )


def attach(
    labels: Labels, names: Iterable[str], folder: Path
) -> tuple[dict[str, Label | Skipped], list[Skipped]]:
    """Key the labels by the files that they mean, and list those that mean none."""
    index = NameIndex(names)
    labelled: dict[str, Label | Skipped] = {}
    unmatched = list(labels.skipped_rows)
    for written, label in labels.photos.items():
        match index.find(written):
            case []:
                unmatched.append(
                    Skipped(written, f"labelled, but there is no such photo in {folder}")
                )
            case [name] if name in labelled:
                labelled[name] = Skipped(name, f"the labels name it twice, once as {written}")
            case [name]:
                labelled[name] = label
            case [first, second, *_]:
                unmatched.append(
                    Skipped(written, f"could be {first} or {second}; give the whole path")
                )
    if labels.photos and not labelled:
        raise IpdError(
            f"The labels match no photo in {folder}. The first, {unmatched[0].item}: "
            f"{unmatched[0].reason}."
        )
    return labelled, unmatched


class NameIndex:
    """Finds files by names as people type them.

    Case, Unicode form, the kind of slash and the extension may differ, and the written path may
    be longer or shorter than the file's. Paths that disagree on a folder do not match.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(names)
        self._whole: defaultdict[tuple[str, ...], set[str]] = defaultdict(set)
        self._endings: defaultdict[tuple[str, ...], set[str]] = defaultdict(set)
        for name in self._names:
            for parts in (_parts(name), _parts(name.rpartition(".")[0])):
                self._whole[parts].add(name)
                for start in range(1, len(parts)):
                    self._endings[parts[start:]].add(name)

    def find(self, written: str) -> list[str]:
        if written in self._names:
            return [written]
        parts = _parts(written)
        for start in range(len(parts)):
            if parts[start:] in self._whole:
                return sorted(self._whole[parts[start:]])
        return sorted(self._endings.get(parts, ()))


def _parts(name: str) -> tuple[str, ...]:
    plain = unicodedata.normalize("NFC", name).casefold().replace("\\", "/")
    return tuple(part for part in plain.split("/") if part not in ("", "."))
