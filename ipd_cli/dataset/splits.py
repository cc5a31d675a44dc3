"""Splits that do not leak: photos of one moment stay together, and no photo ever moves."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ipd_cli.choices import Split
from ipd_cli.dataset.likeness import Fingerprint, groups
from ipd_cli.dataset.store import Skipped
from ipd_cli.digests import digest_of

HELD_OUT: tuple[Split, ...] = ("val", "test")


@dataclass(frozen=True, slots=True)
class Member:
    """What splitting needs to know of a photo."""

    name: str
    digest: str
    fingerprint: Fingerprint
    labelled: bool
    given: Split | None = None  # by the label file
    earlier: Split | None = None  # by the last build

    @property
    def fixed(self) -> Split | None:
        split = self.given or self.earlier
        return split if self.labelled or split == "train" else None


def assign_splits(
    members: Sequence[Member], shares: Mapping[Split, float], seed: int
) -> list[Split | Skipped]:
    """A split for each photo, or the reason why it cannot have one."""
    related = [[members[i] for i in group] for group in groups([m.fingerprint for m in members])]
    fixed = [{m.fixed for m in group if m.fixed} for group in related]
    free = [g for g, splits in zip(related, fixed, strict=True) if not splits and _labelled(g)]
    counts: Counter[Split] = Counter()
    for group, splits in zip(related, fixed, strict=True):
        if len(splits) == 1:
            counts[min(splits)] += _labelled(group)

    # A split that the label file fills is complete as given.
    closed = {member.given for member in members}
    per_share = _labelled(members) / sum(shares.values())
    wanted = {s: shares[s] * per_share for s in HELD_OUT if shares.get(s) and s not in closed}
    free.sort(key=lambda group: digest_of(seed, min(member.digest for member in group)))
    drawn = _draw(free, wanted, counts)

    outcome = {
        member.name: _outcome(member, group, splits or {drawn.get(group[0].name, "train")})
        for group, splits in zip(related, fixed, strict=True)
        for member in group
    }
    return [outcome[member.name] for member in members]


def _labelled(group: Sequence[Member]) -> int:
    return sum(member.labelled for member in group)


def _draw(
    free: list[list[Member]], wanted: Mapping[Split, float], counts: Counter[Split]
) -> dict[str, Split]:
    """Fill the held-out splits with whole groups, named by their first photo; train keeps one."""
    drawn: dict[str, Split] = {}
    for split, target in wanted.items():
        left = [group for group in free if group[0].name not in drawn]
        may_take = len(left) - (not counts["train"])
        taken: list[list[Member]] = []
        for group in left:
            if len(taken) < may_take and _labelled(group) <= 2 * (target - counts[split]):
                taken.append(group)  # it brings the count nearer to the target
                counts[split] += _labelled(group)
        if not counts[split] and may_take > 0:
            taken.append(min(left, key=_labelled))
        drawn.update((group[0].name, split) for group in taken)
    return drawn


def _outcome(member: Member, group: list[Member], splits: set[Split]) -> Split | Skipped:
    if member.fixed:
        return member.fixed
    if not member.labelled and member.given:
        return Skipped(member.name, f"in the {member.given} split, but it has no labels")
    if len(splits) > 1:
        return Skipped(member.name, f"it would join the {' and '.join(sorted(splits))} splits")
    (split,) = splits
    if not member.labelled and split != "train":
        twin = next(other.name for other in group if other.labelled)
        return Skipped(member.name, f"unlabelled, and of the same moment as {twin} in {split}")
    return split


def leaks(prints: Sequence[Fingerprint], splits: Sequence[Split]) -> list[list[int]]:
    """Groups of photos of one moment that span splits, as only given splits can."""
    return [group for group in groups(prints) if len({splits[index] for index in group}) > 1]
