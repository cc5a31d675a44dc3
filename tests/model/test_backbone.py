import tomllib
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import pytest
import timm
import torch

from ipd_cli.errors import IpdError
from ipd_cli.inference.predictor import Predictor
from ipd_cli.media.image import open_photo
from ipd_cli.model.backbone import Backbone, FeatureMap, TorchExtractor, backbone_shape
from ipd_cli.model.crop_encoder import crop_sample
from ipd_cli.model.hub import timm_weights
from ipd_cli.model.network import Point, predict_logits
from ipd_cli.model.people import People
from ipd_cli.model.pooled_encoder import pool_people
from ipd_cli.training.config import make_config, read_settings
from tests.helpers import QUICK_TOML, SMALL_NETWORK, TWO_FACES, TWO_MEN, write


def test_tokens_and_attention_maps_are_those_that_timm_computes():
    vit = timm.create_model(SMALL_NETWORK.backbone, dynamic_img_size=True).eval()
    vit.load_state_dict(timm_weights(SMALL_NETWORK.backbone, vit))
    layer, seen = vit.blocks[-1].attn, []
    layer.fused_attn = False
    layer.attn_drop.register_forward_hook(lambda _, __, attention: seen.append(attention))
    pixels = torch.tensor(
        TorchExtractor(SMALL_NETWORK, {}, "cpu").resize(open_photo(TWO_MEN).image)
    )
    pixels = torch.stack([pixels, pixels.flip(1)])
    mean, std = (torch.tensor(vit.pretrained_cfg[key]) for key in ("mean", "std"))
    with torch.no_grad():
        images = ((pixels / 255 - mean) / std).permute(0, 3, 1, 2)
        tokens, (halfway,) = vit.forward_intermediates(images, [5], norm=True)
    attention = seen[0][:, :, :5, 5:].flatten(1, 2).mT * 60  # about 60 patches: 6 x 10 at 16:9
    maps = tokens[:, 5:], halfway.flatten(2).mT, attention
    expected = [tokens[:, 0], *(one.unflatten(1, (6, 10)) for one in maps)]
    found = [
        part.float()
        for part in Backbone(SMALL_NETWORK, {}, torch.float32, torch.device("cpu"))(pixels)
    ]
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-3)


def test_maps_stay_on_the_device():
    backbone = Backbone(SMALL_NETWORK, {}, torch.float32, torch.device("meta"))
    with patch("torch.autocast", lambda *_, **__: nullcontext()):  # which knows no such device
        features = backbone(torch.empty(2, 28, 42, 3, dtype=torch.uint8, device="meta"))
    sample = pool_people(
        FeatureMap(*(part[0] for part in features)),
        People.of(TWO_FACES, "faces"),
        (1280, 720),
        2,
    )
    assert {part.device.type for part in (*features, *sample)} == {"meta"}


def test_another_backbone_trains_and_its_model_names_it(ipd, demo):
    name = "vit_base_patch14_reg4_dinov2.lvd142m"
    config = write(
        "b.toml", QUICK_TOML.replace("patches = 60", f'patches = 6, backbone = "{name}"')
    )
    ipd("train", "--dataset", demo.folder, "--config", config, "--method", "supervised")
    predictor = Predictor("latest", detector="bundled")  # which reads a backbone of its own
    network = predictor.model.card.network
    assert (network.backbone, network.feature_recipe) == (name, 1)
    assert predictor.model.weights["encoder.scene.1.weight"].shape[1] == 768
    assert len(predictor(TWO_MEN).people) == 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('backbone = "vit_smal.x"', "timm has no pretrained vit_smal.x"),
        ('backbone = "resnet50.tv_in1k"', "should be a plain ViT"),
        ('backbone = "hf-hub:a/b"', "timm has no pretrained"),
        ('encoder = "crops"\ncrop_backbone = "convnext_tiny.fb_in1k"', "must be a ResNet"),
        ("attention_layers = 13", "at most 12"),
        ("feature_recipe = 3", "network.feature_recipe"),
        ('encoder = "crops"\nbackbone = "resnet18.a1_in1k"', "set crop_backbone"),
    ],
)
def test_a_backbone_that_cannot_serve_is_refused(settings, message):
    with pytest.raises(IpdError, match=message):
        Point(make_config(tomllib.loads(f"[network]\n{settings}")).network)


def test_a_mistyped_backbone_leaves_no_run_behind(ipd, demo):
    config = write("b.toml", '[network]\nbackbone = "vit_base_patch14_reg4_dinov2"')
    assert "in full" in ipd("train", "--dataset", demo.folder, "--config", config, code=2).err
    assert not Path("runs").exists()


def test_widths_are_read_from_timm():
    assert backbone_shape("deit3_small_patch16_224.fb_in1k") == (16, 384, 12, 6)


@pytest.mark.parametrize("name", ["resnet18.a1_in1k", "seresnext26t_32x4d.bt_in1k"])
def test_the_small_paper_preset_takes_any_resnet(name):
    settings = read_settings(Path(__file__).parents[2] / "examples/paper-small.toml")
    network = Point(make_config(settings, {"network": {"crop_backbone": name}}).network)
    (logits,) = predict_logits(network, [crop_sample(open_photo(TWO_MEN), TWO_FACES, "faces")])
    assert len(logits) == 2
    assert logits[0] != logits[1]
