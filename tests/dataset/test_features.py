import shutil
from dataclasses import replace
from unittest.mock import patch

import pytest
import torch

from ipd_cli.dataset.features import SampleLoader
from ipd_cli.errors import PhotoError
from ipd_cli.model.extractor import OnnxExtractor
from tests.helpers import SMALL_NETWORK, random_adapter

CPU = torch.device("cpu")


def test_features_are_cached_by_content_and_backbone_settings(demo, tmp_path, empty_cache):
    record = demo.records[0]
    (fresh,) = SampleLoader(SMALL_NETWORK, CPU)([record])

    renamed = replace(record, path=shutil.copy(record.path, tmp_path / "other.jpg"))
    wider = SampleLoader(replace(SMALL_NETWORK, width=32), CPU)
    with patch.object(OnnxExtractor, "resize", side_effect=AssertionError):
        torch.testing.assert_close(wider([renamed])[0], fresh, atol=0, rtol=0)

    (finer,) = SampleLoader(replace(SMALL_NETWORK, patches=90), CPU)([record])
    assert not torch.equal(finer.people, fresh.people)
    adapter = random_adapter()
    (adapted,) = SampleLoader(SMALL_NETWORK, CPU, adapter)([record])
    assert not torch.equal(adapted.people, fresh.people)


def test_a_photo_that_changed_after_its_boxes_were_made_is_refused(demo):
    with pytest.raises(PhotoError, match="changed since its boxes were made"):
        SampleLoader(SMALL_NETWORK, CPU)([replace(demo.records[0], sha256="another")])
