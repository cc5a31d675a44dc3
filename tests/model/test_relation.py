import json

import torch

from ipd_cli.model.relation import SIZE_CLASSES, RelationBlock, in_size_classes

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


def test_crowds_give_the_same_output_and_gradient_without_padding_the_other_photos():
    torch.manual_seed(0)
    small, *_, large = SIZE_CLASSES
    counts = torch.tensor([2, 3 * large, large, large + 1, small, small + 1, 5])
    block, people, scenes = RelationBlock(8, 2), torch.randn(7, 3 * large, 8), torch.randn(7, 8)
    mask = torch.arange(3 * large) < counts[:, None]
    mask[-1, small] = True  # samplers leave gaps

    def with_gradient(related):
        loss = related.square().mean()
        return related, torch.autograd.grad(loss, list(block.parameters()))

    expected, shapes = with_gradient(block(people, scenes, mask)[mask]), set()
    block.register_forward_pre_hook(lambda _, inputs: shapes.add(inputs[0].shape[:2]))
    related = in_size_classes(block, people[mask], scenes, mask.sum(dim=1).tolist())
    torch.testing.assert_close(with_gradient(related), expected)
    assert shapes == {(3, small), (1, small + 1), (1, large), (1, large + 1), (1, 3 * large)}
