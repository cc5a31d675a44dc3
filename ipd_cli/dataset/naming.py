"""Which photo does a label file mean by a name?"""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from ipd_cli.dataset.candidates import Candidate, Label, Labels
from ipd_cli.dataset.store import Skipped
from ipd_cli.errors import IpdError


def attach(labels: Labels, photos: Sequence[Candidate]) -> Iterator[Candidate | Skipped]:
    """The photos with their labels. One whose label is in doubt is skipped, not unlabelled."""
    index = NameIndex(photo.name for photo in photos)
    found: dict[str, Label | Skipped] = {}
    unmatched = []
    for written, label in _without_orphaned_leads(labels, index).items():
        match index.find(written):
            case []:
                unmatched.append(Skipped(written, "labelled, but there is no such photo"))
            case [name] if name in found:
                found[name] = Skipped(name, f"the labels name it twice, once as {written}")
            case [name]:
                found[name] = label
            case names:
                doubt = f"the label for {written} could mean {' or '.join(names[:2])}; say which"
                found |= {name: Skipped(name, doubt) for name in names if name not in labels.photos}
    if unmatched and not found:
        raise IpdError(
            f"The labels match none of the photos. The first, {unmatched[0].item}: "
            f"{unmatched[0].reason}."
        )
    yield from labels.skipped_rows + unmatched
    for photo in photos:
        label = found.get(photo.name, photo.label)
        yield label if isinstance(label, Skipped) else replace(photo, label=label)


def _without_orphaned_leads(labels: Labels, index: "NameIndex") -> dict[str, Label | Skipped]:
    """A slip in the name on a lead's row would leave their photo saying that nobody stands out."""
    photos = dict(labels.photos)
    for one, other in pairwise(labels.photos.items()):
        for (name, label), (neighbour, rest) in ((one, other), (other, one)):
            if _flags(label) == {True} and _flags(rest) == {False} and not index.find(name):
                doubt = f"it has no lead, and the lead beside it is in {name}, which does not exist"
                photos[neighbour] = Skipped(neighbour, doubt)
    return photos


def _flags(label: Label | Skipped) -> set[bool]:
    if isinstance(label, Skipped) or label.important is None:
        return set()
    return set(label.important.tolist())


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
    plain = unicodedata.normalize("NFKC", name).casefold().replace("\\", "/")
    return tuple(part for part in plain.split("/") if part not in ("", "."))
