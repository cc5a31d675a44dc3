import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

from ipd_cli.errors import IpdError
from ipd_cli.model.checkpoint import find_model, load_model, save_weights
from tests.helpers import random_adapter, spoil

BUNDLED = find_model("bundled")


@pytest.mark.parametrize(
    ("name", "terms"), [("bundled", "Non-commercial"), ("open", "Commercial use allowed")]
)
def test_a_shipped_model_is_small_knows_both_kinds_and_states_its_terms(name, terms):
    model = load_model(name)
    assert sum(path.stat().st_size for path in model.path.parent.iterdir()) < 15_000_000
    assert model.card.detector("faces") == model.card.detector("bodies") == model.name == name
    assert model.card.terms.startswith(terms)


def test_the_open_model_credits_each_of_its_photos():
    card = load_model("open").card
    assert len(card.credits) == len(card.seen) + len(card.validated)
    licences = {credit.partition(" ")[2] for credit in card.credits}
    assert licences == {"(CC BY 2.0)", "(CC BY-SA 2.0)", "(no known restrictions)"}


def test_a_saved_model_rebuilds_itself():
    bundled, adapter = load_model("bundled"), random_adapter()
    save_weights(Path("copy.safetensors"), bundled.card, bundled.weights, adapter)
    copy = load_model("copy.safetensors")
    assert copy.card == bundled.card
    torch.testing.assert_close(copy.weights, bundled.weights)
    torch.testing.assert_close(copy.adapter, adapter)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: path.write_bytes(BUNDLED.read_bytes()[:-10]), "damaged"),
        (lambda path: spoil(shutil.copy(BUNDLED, path)), "damaged"),
        (lambda path: torch.save({"pickled": print}, path), "not written by ipd"),
        (lambda path: save_file({}, path), "not written by ipd"),
        (lambda path: save_file({}, path, {"ipd": json.dumps({"format": 99})}), "newer release"),
        (lambda path: shutil.copy(BUNDLED.with_stem("detector"), path), "is a detector"),
        (lambda path: None, "There is no model"),
    ],
)
def test_other_files_are_refused(make, message):
    make(Path("model.safetensors"))
    with pytest.raises(IpdError, match=message):
        load_model("model.safetensors")
