"""Splits that do not leak: photos of one moment stay together, and no photo ever moves."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain

from ipd_cli.dataset.store import Record, Skipped
from ipd_cli.media.hashing import sha256_of
from ipd_cli.types import Split

TO_FILL: tuple[Split, ...] = ("val", "test")


def assign_splits(
    groups: Sequence[list[Record]],
    given: Mapping[str, Split],
    earlier: Mapping[str, Split],
    shares: Mapping[Split, float],
    seed: int,
) -> dict[str, Split | Skipped]:
    """A split for each photo's name, or the reason why it cannot have one.

    Those that are `given` by the label file, or else by an `earlier` build, are kept.
    """
    fixed: dict[str, Split] = {}
    for record in chain.from_iterable(groups):
        split = given.get(record.name) or earlier.get(record.name)
        if split and (record.important is not None or split == "train"):
            fixed[record.name] = split
    splits_of = [{fixed[r.name] for r in group if r.name in fixed} for group in groups]

    free, counts = [], Counter[Split]()
    for group, splits in zip(groups, splits_of, strict=True):
        if len(splits) == 1:
            counts[min(splits)] += _labelled(group)
        elif not splits and _labelled(group):
            free.append(group)
    free.sort(key=lambda group: sha256_of(seed, min(record.sha256 for record in group)))
    per_share = sum(map(_labelled, groups)) / sum(shares.values())
    # If the label file names a test split, say, then that is the whole of it.
    unfilled = [split for split in TO_FILL if shares.get(split) and split not in given.values()]
    drawn = _draw(free, {split: shares[split] * per_share for split in unfilled}, counts)

    outcomes: dict[str, Split | Skipped] = {}
    for group, splits in zip(groups, splits_of, strict=True):
        splits = splits or {drawn.get(group[0].name, "train")}
        for record in group:
            own, wanted = fixed.get(record.name), given.get(record.name)
            outcomes[record.name] = own or _follow_group(record, wanted, group, splits)
    return outcomes


def _labelled(group: Sequence[Record]) -> int:
    return sum(record.important is not None for record in group)


def _draw(
    free: list[list[Record]], wanted: Mapping[Split, float], counts: Counter[Split]
) -> dict[str, Split]:
    """Fill the held-out splits with whole groups, named by their first photo; train keeps one."""
    drawn: dict[str, Split] = {}
    for split, target in wanted.items():
        left = [group for group in free if group[0].name not in drawn]
        may_take = len(left) if counts["train"] else len(left) - 1
        taken: list[list[Record]] = []
        for group in left:
            if len(taken) < may_take and _labelled(group) <= 2 * (target - counts[split]):
                taken.append(group)  # it brings the count nearer to the target
                counts[split] += _labelled(group)
        if not counts[split] and may_take > 0:
            taken.append(min(left, key=_labelled))
        drawn.update((group[0].name, split) for group in taken)
    return drawn


def _follow_group(
    record: Record, given: Split | None, group: list[Record], splits: set[Split]
) -> Split | Skipped:
    if record.important is None and given:
        return Skipped(record.name, f"in the {given} split, but it has no labels")
    if len(splits) > 1:
        return Skipped(record.name, f"it would join the {' and '.join(sorted(splits))} splits")
    (split,) = splits
    if record.important is None and split != "train":
        twin = next(other.name for other in group if other.important is not None)
        return Skipped(record.name, f"unlabelled, and of the same moment as {twin} in {split}")
    return split
