from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path
from random import Random

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ipd_cli.boxes import as_boxes
from ipd_cli.dataset.duplicates import connected, find_duplicates
from ipd_cli.dataset.splits import assign_splits
from ipd_cli.dataset.store import Record, Skipped

SHARES = {"train": 70, "val": 15, "test": 15}


def photo(number, labelled=True, phash=None, video="", capture=None):
    name = f"{video}.mp4/{number}" if video else str(number)
    important = np.ones(1, bool) if labelled else None
    phash = Random(number).getrandbits(64) if phash is None else phash
    facts = (9, 9), str(number), "faces", as_boxes([]), important, "train"
    return Record(name, Path(), *facts, phash=phash, capture=capture)


shoots = st.lists(
    st.tuples(st.booleans(), st.integers(0, 40), st.sampled_from(["", "", "", "a", "b"]))
).map(
    lambda rows: [
        photo(number, labelled, Random(scene).getrandbits(64), video)
        for number, (labelled, scene, video) in enumerate(rows)
    ]
)


def groups(records):
    return connected(records, find_duplicates(records))


def kept(records, seed=0, given=(), earlier=()):
    splits = assign_splits(groups(records), dict(given), dict(earlier), SHARES, seed)
    return {name: split for name, split in splits.items() if not isinstance(split, Skipped)}


def test_unrelated_photos_meet_the_shares_and_follow_the_seed():
    records = [photo(number) for number in range(100)]
    assert Counter(kept(records).values()) == SHARES
    assert kept(records) == kept(records[::-1]) != kept(records, seed=1)


def test_three_videos_fill_three_splits():
    records = [photo(number, video=str(number % 3)) for number in range(90)]
    assert Counter(kept(records).values()) == {"train": 30, "val": 30, "test": 30}


def test_a_split_that_the_file_fills_gets_no_other_photos():
    splits = kept([photo(number) for number in range(40)], given={"0": "test"})
    assert Counter(splits.values()) == {"train": 33, "val": 6, "test": 1}


def test_a_new_photo_that_would_join_two_splits_is_skipped():
    joined = groups([photo(0, phash=0), photo(1, phash=0xFF), photo(2, phash=0xF)])
    splits = assign_splits(joined, {}, {"0": "train", "1": "test"}, SHARES, 0)
    skipped = Skipped("2", "it would join the test and train splits")
    assert splits == {"0": "train", "1": "test", "2": skipped}


def test_a_burst_is_one_camera_within_two_seconds():
    noon = datetime(2026, 1, 1, 12)
    shots = [("A", 0), ("A", 2), ("A", 3), ("A", 6), ("B", 1)]
    records = [
        photo(number, capture=(camera, noon + timedelta(seconds=second)))
        for number, (camera, second) in enumerate(shots)
    ]
    assert groups(records) == [records[:3], records[3:4], records[4:]]


@given(shoots, st.integers(0, 30))
def test_nothing_leaks_and_adding_photos_moves_none(records, at_first):
    before = kept(records[:at_first])
    after = kept(records, earlier=before)
    stored = [record for record in records if record.name in after]
    assert all(len({after[record.name] for record in group}) == 1 for group in groups(stored))
    assert all(after[record.name] == "train" for record in stored if record.important is None)
    assert before.items() <= after.items()
