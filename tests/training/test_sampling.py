from collections import Counter

import torch
from hypothesis import given
from hypothesis import strategies as st

from ipd_cli.training.sampling import at_random, sample_labelled
from tests.helpers import padded


@given(st.lists(st.lists(st.booleans(), min_size=1, max_size=12), min_size=1, max_size=5))
def test_labelled_photos_give_one_lead_and_seven_others(photos):
    torch.manual_seed(0)
    picks = sample_labelled(*padded(photos, torch.bool), k=8)
    for labels, places, mask in zip(photos, *picks, strict=True):
        picked = places[mask].tolist()
        if all(labels):
            assert len(picked) == len(set(picked)) == min(8, len(labels))
        else:
            leads = int(any(labels))
            assert [labels[place] for place in picked] == [True] * leads + [False] * (8 - leads)
            assert len(set(picked)) == leads + min(8 - leads, labels.count(False))


def test_everybody_eligible_is_as_likely_to_be_drawn():
    torch.manual_seed(0)
    among = torch.tensor([[True, False, True, True]]).expand(3000, 4)
    counts = Counter(at_random(among, 4).places.flatten().tolist())
    assert set(counts) == {0, 2, 3}
    assert all(3850 < count < 4150 for count in counts.values())
