"""A folder's photos by their names, and which of them a label file means by a name."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from ipd_cli.dataset.labels import Candidate, Label, Labels
from ipd_cli.dataset.store import Skipped
from ipd_cli.errors import IpdError
from ipd_cli.media.discovery import files_under, is_photo, without_own_pictures, without_paired_raws


def from_folder(folder: Path) -> list[Candidate]:
    if not folder.is_dir():
        raise IpdError(f"{folder} is not a folder. Name the photos' folder with --images.")
    photos = without_paired_raws(list(filter(is_photo, files_under(folder))))
    if not (paths := without_own_pictures(photos)):
        raise IpdError(f"{folder} holds no photos.")
    return [Candidate(path.relative_to(folder).as_posix(), path, str(folder)) for path in paths]


def match_names(
    written_names: Iterable[str], photos: Iterable[str], *spellings: Mapping[str, str]
) -> tuple[dict[str, str | Skipped], list[str]]:
    """The written name of each photo that has one, or the doubt about it; and those left over.

    Each of `spellings` maps a way to write a photo's path to its name. Earlier ones are surer.
    """
    indexes = [NameIndex(spelling) for spelling in spellings]
    photos = set(photos)
    claims: defaultdict[str, list[_Claim]] = defaultdict(list)
    unmatched = []
    for written in written_names:
        if written in photos:
            claims[written].append(_Claim(0, [], written))
            continue
        for rank, (index, spelling) in enumerate(zip(indexes, spellings, strict=True)):
            if names := [spelling[found] for found in index.find(written)]:
                for name in names:
                    claims[name].append(_Claim(rank, names[:2] if len(names) > 1 else [], written))
                break
        else:
            unmatched.append(written)
    return {name: _settle(name, rivals) for name, rivals in claims.items()}, unmatched


class _Claim(NamedTuple):
    rank: int  # of the spelling that it fits
    options: list[str]  # two of the photos that it fits, if it fits several
    written: str


def _settle(name: str, claims: list[_Claim]) -> str | Skipped:
    rank = min(claim.rank for claim in claims)
    clear = [claim.written for claim in claims if claim.rank == rank and not claim.options]
    vague = [claim for claim in claims if claim.rank == rank and claim.options]
    if len(clear) > 1:
        return Skipped(name, f"the labels name it twice, as {clear[0]} and as {clear[1]}")
    if vague and clear != [name]:
        options = " or ".join(vague[0].options)
        return Skipped(name, f"the label for {vague[0].written} could mean {options}; say which")
    return clear[0]


def attach(labels: Labels, photos: Sequence[Candidate]) -> Iterator[Candidate | Skipped]:
    """The photos with their labels. One whose label is in doubt is skipped, not unlabelled."""
    names = {photo.name: photo.name for photo in photos}
    matches, unmatched = match_names(labels.photos, names, names)
    missing = "labelled, but there is no such photo"
    if unmatched and not matches:
        raise IpdError(f"The labels match none of the photos. There is no {unmatched[0]}.")
    yield from labels.skipped_rows + [Skipped(written, missing) for written in unmatched]
    by_written = labels.photos | _robbed_of_leads(labels, set(unmatched))
    for photo in photos:
        match = matches.get(photo.name, photo.label)
        label = by_written[match] if isinstance(match, str) else match
        yield label if isinstance(label, Skipped) else replace(photo, label=label)


def _robbed_of_leads(labels: Labels, unmatched: set[str]) -> dict[str, Skipped]:
    """A slip in the name on a lead's row would leave their photo saying that nobody stands out."""
    robbed = {}
    for one, other in pairwise(labels.photos.items()):
        for (name, label), (neighbour, rest) in ((one, other), (other, one)):
            if name in unmatched and _flags(label) == {True} and _flags(rest) == {False}:
                doubt = f"it has no lead, and the lead beside it is in {name}, which does not exist"
                robbed[neighbour] = Skipped(neighbour, doubt)
    return robbed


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
    plain = unicodedata.normalize("NFKC", name.strip()).casefold().replace("\\", "/")
    plain = plain.replace(" ", "_")  # as annotation tools store uploads
    return tuple(part for part in plain.split("/") if part not in ("", "."))
