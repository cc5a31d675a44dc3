from dataclasses import replace
from pathlib import Path

import pytest
import torch
from PIL import ImageOps

from ipd_cli.boxes import as_boxes
from ipd_cli.dataset.store import read_dataset
from ipd_cli.media.image import open_photo
from ipd_cli.model.batch import Batch, Picks
from ipd_cli.model.crop_encoder import crop_sample, cut, flip_at_random, location_maps, random_part
from ipd_cli.model.network import Point, predict_logits
from ipd_cli.training.config import PRESETS
from ipd_cli.training.train import Training
from tests.helpers import QUICK_PAPER, STREET, TWO_FACES, TWO_MEN, bright_box, save, write


def test_the_network_has_the_authors_parameters():
    with torch.device("meta"):
        network = Point(PRESETS["paper"].network)
    assert round(sum(parameter.numel() for parameter in network.parameters()) / 1e6, 1) == 78.7


def test_crops_and_location_maps_follow_a_person_through_flips():
    torch.manual_seed(0)
    photo = open_photo(bright_box("a.png", (12, 30, 36, 60)))
    batch = Batch.of([crop_sample(photo, as_boxes([12, 30, 36, 60]), "bodies")] * 8)
    photos, regions = flip_at_random(batch.scenes, batch.people, batch.owners)
    assert {round(left.item(), 3) for left in regions[:, 0, 0]} == {0.1, 0.7}
    interior, exterior = cut(photos, regions, batch.owners, 32).unflatten(0, (8, 2)).unbind(1)
    assert interior.min() > 254
    assert (exterior > 200).float().mean().item() == pytest.approx(0.25, abs=0.03)
    scenes = cut(photos, torch.tensor([[[0.0, 0, 1, 1]]] * 8), batch.owners, 30)
    maps = location_maps(regions[:, 0], 30)
    assert ((scenes[:, :1] > 170) != maps).float().mean() < 0.015
    assert maps.unique().tolist() == [0, 1]


def test_a_training_crop_keeps_80_to_85_percent_and_stays_inside():
    torch.manual_seed(0)
    parts = random_part(torch.tensor([0.2, 0.4, 0.6, 0.9]).expand(500, 4))
    shares = (parts[:, 2:] - parts[:, :2]).prod(dim=1) / 0.2
    assert (shares.min().item(), shares.max().item()) == pytest.approx((0.8, 0.85), abs=0.002)
    assert parts.amin(dim=0)[:2].tolist() == pytest.approx([0.2, 0.4], abs=0.002)
    assert parts.amax(dim=0)[2:].tolist() == pytest.approx([0.6, 0.9], abs=0.002)


def test_the_scene_and_a_person_sampled_twice_are_encoded_once():
    network, crops = Point(QUICK_PAPER.network), []
    network.encoder.resnet.register_forward_hook(lambda _, inputs, __: crops.append(len(inputs[0])))
    batch = Batch.of([crop_sample(open_photo(TWO_MEN), TWO_FACES, "faces")])
    with network.evaluating():
        network(batch.pick(Picks(torch.tensor([[0, 1, 1, 1]]), torch.ones(1, 4, dtype=torch.bool))))
    assert sum(crops) == 1 + 2 * 2


def test_it_overfits_real_photos_and_goes_through_train_eval_and_annotate(ipd, caplog):
    men, street = open_photo(TWO_MEN).image, open_photo(STREET).image
    people = {
        "men": (men, TWO_FACES),
        "street": (street, as_boxes([[116, 421, 150, 467], [272, 425, 305, 472]])),
    }
    rows = ["image,x1,y1,x2,y2,important,split"]
    for name, (image, boxes) in people.items():
        mirrored = abs(boxes[:, [2, 1, 0, 3]] - (image.width, 0, image.width, 0))
        views = {"train": (image, boxes), "val": (ImageOps.mirror(image), mirrored)}
        for split, (view, places) in views.items():
            save(view, f"photos/{name}-{split}.jpg", quality=95)
            rows += [
                f"{name}-{split},{','.join(map(str, box))},{i},{split}"
                for i, box in enumerate(places)
            ]
    write("people.csv", "\n".join(rows))
    ipd("build-dataset", "few", "--images", "photos", "--labels", "people.csv", "--people", "faces")

    config = replace(QUICK_PAPER, k=2, steps_per_epoch=16, labelled_batch=2, learning_rate=0.01)
    training = Training(config, [read_dataset(Path("datasets/few"))], "cpu")
    training.run(Path("runs/paper"))
    assert "needs a GPU" in caplog.text
    for other, lead in predict_logits(training.learner.network, training.steps.labelled):
        assert other < -1 < 1 < lead

    assert ipd("eval", "--split", "train", "--json").json["mAP"] == 100
    lead = ipd("annotate", TWO_MEN, "--model", "latest", "--json").json["people"][0]
    assert lead["box"][0] > 850
