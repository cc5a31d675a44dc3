from collections import Counter
from dataclasses import replace
from datetime import datetime, timedelta
from random import Random

from hypothesis import given
from hypothesis import strategies as st

from ipd_cli.dataset.likeness import Fingerprint, groups
from ipd_cli.dataset.splits import Member, assign_splits, leaks
from ipd_cli.dataset.store import Skipped

SHARES = {"train": 70, "val": 15, "test": 15}


def photo(number, labelled=True, look=None, video="", **fixed):
    look = Random(number).getrandbits(64) if look is None else look
    return Member(f"{number}.jpg", str(number), Fingerprint(look, video=video), labelled, **fixed)


shoots = st.lists(
    st.tuples(st.booleans(), st.integers(0, 40), st.sampled_from(["", "", "", "a", "b"]))
).map(
    lambda rows: [
        photo(number, labelled, Random(scene).getrandbits(64), video)
        for number, (labelled, scene, video) in enumerate(rows)
    ]
)


def kept(members, seed=0):
    pairs = zip(members, assign_splits(members, SHARES, seed), strict=True)
    return {member: split for member, split in pairs if not isinstance(split, Skipped)}


def test_unrelated_photos_meet_the_shares_and_follow_the_seed():
    members = [photo(number) for number in range(100)]
    assert Counter(kept(members).values()) == SHARES
    assert kept(members) == kept(members[::-1]) != kept(members, seed=1)


def test_three_videos_fill_three_splits():
    members = [photo(number, video=str(number % 3)) for number in range(90)]
    assert Counter(kept(members).values()) == {"train": 30, "val": 30, "test": 30}


def test_a_split_that_the_file_fills_gets_no_other_photos():
    splits = kept([photo(0, given="test"), *(photo(number) for number in range(1, 40))])
    assert Counter(splits.values()) == {"train": 33, "val": 6, "test": 1}


def test_a_new_photo_that_would_join_two_splits_is_skipped():
    members = [
        photo(0, look=0, earlier="train"),
        photo(1, look=0xFF, earlier="test"),
        photo(2, look=0xF),
    ]
    skipped = Skipped("2.jpg", "it would join the test and train splits")
    assert assign_splits(members, SHARES, 0) == ["train", "test", skipped]


def test_a_burst_is_one_camera_within_two_seconds():
    noon = datetime(2026, 1, 1, 12)
    shots = [("A", 0), ("A", 2), ("A", 3), ("A", 6), ("B", 1)]
    prints = [
        Fingerprint(Random(number).getrandbits(64), (camera, noon + timedelta(seconds=second)))
        for number, (camera, second) in enumerate(shots)
    ]
    assert groups(prints) == [[0, 1, 2], [3], [4]]


@given(shoots, st.integers(0, 30))
def test_nothing_leaks_and_adding_photos_moves_none(members, at_first):
    before = kept(members[:at_first])
    after = kept([replace(member, earlier=before.get(member)) for member in members])
    assert not leaks([member.fingerprint for member in after], list(after.values()))
    assert all(split == "train" for member, split in after.items() if not member.labelled)
    assert {(m.name, s) for m, s in before.items()} <= {(m.name, s) for m, s in after.items()}
