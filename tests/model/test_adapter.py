import torch

from ipd_cli.model.adapter import attach_adapter
from ipd_cli.model.backbone import Backbone
from ipd_cli.model.network import as_weights
from tests.helpers import SMALL_NETWORK

CPU = torch.device("cpu")


def test_a_merged_adapter_gives_the_features_that_it_gave_in_training():
    torch.manual_seed(0)
    pixels = torch.randint(256, (1, 28, 42, 3), dtype=torch.uint8)
    backbone = Backbone(SMALL_NETWORK, {}, torch.float32, CPU)
    plain = backbone(pixels)
    adapter = attach_adapter(backbone, blocks=2, rank=4)
    torch.testing.assert_close(backbone(pixels), plain)

    backbone(pixels).patches[..., 0].sum().backward()
    torch.optim.Adam(adapter.values(), lr=0.01).step()
    trained = backbone(pixels)
    assert not torch.allclose(trained.patches, plain.patches, atol=0.01)
    merged = Backbone(SMALL_NETWORK, as_weights(adapter), torch.float32, CPU)
    torch.testing.assert_close(merged(pixels), trained, atol=1e-3, rtol=1e-3)
