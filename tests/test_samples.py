import shutil
from dataclasses import replace

import pytest
import torch

from ipd_cli.errors import PhotoError
from ipd_cli.photos import open_photo
from ipd_cli.samples import frontend_for
from tests.helpers import SMALL_NETWORK

CPU = torch.device("cpu")


def test_features_are_cached_by_content_and_backbone_settings(demo, tmp_path, monkeypatch):
    monkeypatch.setenv("IPD_CACHE_DIR", "cache")
    record = demo.records[0]
    (fresh,) = frontend_for(SMALL_NETWORK, CPU).samples([record])

    renamed = replace(record, path=shutil.copy(record.path, tmp_path / "other.jpg"))
    wider = frontend_for(replace(SMALL_NETWORK, width=32), CPU)
    torch.testing.assert_close(wider.samples([renamed])[0], fresh, atol=0, rtol=0)
    assert "vit" not in vars(wider.backbone)  # it was never loaded

    (finer,) = frontend_for(replace(SMALL_NETWORK, patches=90), CPU).samples([record])
    assert not torch.equal(finer.people, fresh.people)


def test_training_and_prediction_see_the_same_features(demo):
    frontend, record = frontend_for(SMALL_NETWORK, CPU), demo.records[0]
    single = frontend.sample(open_photo(record.path), record.boxes, record.kind)
    torch.testing.assert_close(frontend.samples([record])[0], single, atol=0, rtol=0)


def test_a_photo_that_changed_after_its_boxes_were_made_is_refused(demo):
    with pytest.raises(PhotoError, match="changed since its boxes were made"):
        frontend_for(SMALL_NETWORK, CPU).samples([replace(demo.records[0], digest="another")])
