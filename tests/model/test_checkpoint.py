import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

from ipd_cli.errors import IpdError
from ipd_cli.model.checkpoint import BUNDLED, load_model, save_weights
from tests.helpers import spoil

CPU = torch.device("cpu")


def test_the_bundled_model_is_small_knows_both_kinds_and_states_its_terms():
    card = load_model("bundled", CPU).card
    assert BUNDLED.stat().st_size < 5_000_000
    assert set(card.calibrations) == {"faces", "bodies"}
    assert "non-commercial" in card.origins[0].terms
    assert "ipd train" in card.notice


def test_a_saved_model_rebuilds_itself():
    bundled = load_model("bundled", CPU)
    save_weights(Path("copy.safetensors"), bundled.card, bundled.network)
    copy = load_model("copy.safetensors", CPU)
    assert copy.card == bundled.card
    torch.testing.assert_close(copy.network.state_dict(), bundled.network.state_dict())


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: path.write_bytes(BUNDLED.read_bytes()[:-10]), "damaged"),
        (lambda path: spoil(shutil.copy(BUNDLED, path)), "damaged"),
        (lambda path: torch.save({"pickled": print}, path), "not written by ipd"),
        (lambda path: save_file({}, path), "not written by ipd"),
        (lambda path: save_file({}, path, {"ipd": json.dumps({"format": 99})}), "newer release"),
        (lambda path: None, "There is no model"),
    ],
)
def test_other_files_are_refused(make, message):
    make(Path("model.safetensors"))
    with pytest.raises(IpdError, match=message):
        load_model("model.safetensors", CPU)


def test_the_bundled_model_can_mark_a_pair():
    assert all(c.pair_gap > 0.1 for c in load_model("bundled", CPU).card.calibrations.values())
