from dataclasses import replace

import pytest
import torch

from ipd_cli.errors import IpdError
from ipd_cli.model.batch import Sample
from ipd_cli.training.data import Steps, split_for_training
from tests.helpers import QUICK


def names(records):
    return {record.name for record in records}


def test_smaller_shares_are_subsets_and_the_rest_lose_their_labels(demo):
    third, two_thirds, whole = (
        split_for_training([demo], ratio, seed=0) for ratio in (0.33, 0.66, 1)
    )
    assert names(third.labelled) < names(two_thirds.labelled) < names(whole.labelled)
    assert len(third.labelled) == round(0.33 * len(whole.labelled))
    assert names(third.labelled + third.unlabelled) == names(whole.labelled + whole.unlabelled)
    assert all(record.important is None for record in third.unlabelled)
    assert names(split_for_training([demo], 0.33, seed=1).labelled) != names(third.labelled)


def test_a_photo_held_out_by_one_dataset_is_not_trained_on_through_another(demo):
    other = replace(demo, records=[replace(record, split="train") for record in demo.records])
    division = split_for_training([demo, other], 1, seed=0)
    assert not names(division.labelled) & names(demo.labelled("val") + demo.labelled("test"))


@pytest.mark.parametrize(
    ("keep", "ratio", "message"),
    [
        (lambda record: record.important is None, 1, "no training photo with an important"),
        (lambda record: record.split != "val", 1, "no validation photo"),
        (lambda record: True, 0.001, "leaves no important person"),
    ],
)
def test_data_that_cannot_train_a_model_is_refused(demo, keep, ratio, message):
    with pytest.raises(IpdError, match=message):
        split_for_training([replace(demo, records=list(filter(keep, demo.records)))], ratio, seed=0)


def test_processes_share_out_each_shuffle_and_labels_follow_their_photos():
    samples = [Sample(torch.tensor(index), torch.zeros(1, 1)) for index in range(16)]
    labels = [torch.tensor([index % 2 == 0]) for index in range(16)]
    dealt = []
    for process in (0, 1):
        for number in (0, 1):
            step = Steps(QUICK, samples, labels, [], process, world_size=2)[number]
            dealt += [int(scene) for scene in step.labelled.scenes]
            assert step.important[:, 0].tolist() == [index % 2 == 0 for index in dealt[-4:]]
    assert sorted(dealt) == list(range(16))
