import json

import torch

from ipd_cli.model.relation import RelationBlock

LAYERS = {"key": "K", "query": "Q", "value": "V", "pair": "P", "event": "G"}


def test_output_of_the_authors_module(shared):
    case = json.loads((shared / "reference/relation.json").read_text())
    people, scene = torch.tensor([case["people"]]), torch.tensor([case["scene"]])
    for heads in case["blocks"]:
        block = RelationBlock(people.shape[2], len(heads))
        block.load_state_dict(
            {
                f"{layer}.{part}": torch.cat([torch.tensor(head[letter][part]) for head in heads])
                for layer, letter in LAYERS.items()
                for part in ("weight", "bias")
            }
        )
        people = block(people, scene, torch.ones(people.shape[:2], dtype=torch.bool))
    torch.testing.assert_close(people[0], torch.tensor(case["expected"]), atol=1e-5, rtol=0)


def test_all_that_people_send_is_collected_and_padding_takes_no_part():
    torch.manual_seed(0)
    block, people, scene = RelationBlock(8, 2), torch.randn(1, 5, 8), torch.randn(1, 8)
    mask = torch.tensor([[True, True, True, False, False]])
    collected = (block(people, scene, mask) - people)[0]
    torch.testing.assert_close(collected[:3].sum(0), block.value(people[0, :3]).sum(0))
    assert not collected[3:].any()
