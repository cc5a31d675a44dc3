import torch

from ipd_cli.model.backbone import PREFIX, Backbone
from ipd_cli.photos import open_photo
from tests.helpers import SMALL_NETWORK, TWO_MEN


def test_attention_maps_are_those_that_timm_computes():
    backbone = Backbone(SMALL_NETWORK, torch.device("cpu"))
    backbone.dtype = torch.float32
    layer, seen = backbone.vit.blocks[-1].attn, []
    layer.fused_attn = False
    layer.attn_drop.register_forward_hook(lambda _, __, attention: seen.append(attention))

    features = backbone(backbone.pixels(open_photo(TWO_MEN).image))

    assert features.patches.shape == (6, 10, 384)  # about 60 patches, at 16:9
    expected = seen[0][0, :, :PREFIX, PREFIX:].flatten(0, 1).T.view(6, 10, -1) * 60
    torch.testing.assert_close(features.attention.float(), expected, atol=1e-3, rtol=1e-3)
