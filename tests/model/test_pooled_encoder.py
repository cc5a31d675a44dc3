from dataclasses import replace

import numpy as np
import pytest
import torch

from ipd_cli.model.backbone import FeatureMap
from ipd_cli.model.people import People
from ipd_cli.model.pooled_encoder import pool_people


@pytest.mark.parametrize(
    ("box", "mean"),
    [
        ([0, 0, 10, 10], 0),
        ([22, 13, 23, 14], 5),  # far smaller than a patch
        ([5, 0, 20, 10], 2 / 3),  # half of one patch and all of the next
        ([0, 0, 30, 20], 2.5),
    ],
)
def test_a_region_is_the_mean_of_the_patches_under_it(box, mean):
    patches = torch.arange(6.0).view(2, 3, 1)
    features = FeatureMap(torch.zeros(1), patches, None, torch.ones(2, 3, 1))
    people = pool_people(features, People.of(box, "faces"), (30, 20), 1).people
    # Half of the photo's mean person is taken away, and here that is the same person.
    assert people[0, 0].item() == pytest.approx(mean / 2, abs=1e-3)


def test_recipe_2_pools_the_real_body_and_guesses_one_that_is_not_known():
    patches = torch.arange(6.0).view(2, 3, 1)
    features = FeatureMap(torch.zeros(1), patches, None, torch.ones(2, 3, 1))
    face = People.of([0, 0, 10, 10], "faces")
    whole = replace(face, bodies=np.array([[20.0, 10, 30, 20]]))

    def pooled(people, recipe):
        return pool_people(features, people, (30, 20), recipe).people[0]

    assert pooled(whole, 2)[:2].tolist() == [0, 5 / 2]
    assert pooled(face, 2)[1] == pooled(face, 1)[1] != 5 / 2
