"""Each method under each preset's own settings, on a network that can already rank."""

from dataclasses import replace

import pytest
import torch

from ipd_cli.experiment.rows import ROWS
from ipd_cli.training.config import PRESETS, make_config
from ipd_cli.training.engine import Learner, step_losses, train_epoch
from ipd_cli.training.methods import objective_for
from ipd_cli.training.scorers import scorer_for
from ipd_cli.training.train import Training
from tests.helpers import QUICK, SMALL_NETWORK

PHOTOS = 32


@pytest.fixture(scope="module")
def supervised(demo):
    """The methods see only scores and features, so the quick encoder serves for both presets."""
    network = replace(SMALL_NETWORK, width=96)
    config = replace(QUICK, network=network, method="supervised", epochs=1, steps_per_epoch=150)
    training = Training(replace(config, labelled_batch=8, learning_rate=0.003), [demo], "cpu")
    train_epoch(training.learner, map(training.steps.__getitem__, range(150)), 0)
    return training


def steps_with_known_leads(training, config):
    """The labelled photos serve as the pool too, so that pseudo-labels can be checked."""
    steps = replace(training.steps, config=config, unlabelled=training.steps.labelled)
    leads = replace(steps, config=replace(config, labelled_batch=config.unlabelled_batch, seed=1))
    for number in range(PHOTOS // config.unlabelled_batch):
        yield replace(steps[number], unlabelled=leads[number].labelled), leads[number].important


@pytest.mark.parametrize("row", list(ROWS)[1:])
@pytest.mark.parametrize("preset", PRESETS)
def test_unlabelled_photos_get_a_weight_the_right_lead_and_a_gradient(supervised, preset, row):
    torch.manual_seed(0)
    config, network = (
        make_config({"preset": preset}, ROWS[row].all_settings),
        supervised.learner.network,
    )
    learner = Learner(config, objective_for(config), network.train(), network)
    weighted, right, gradient = [], [], 0
    for step, important in steps_with_known_leads(supervised, config):
        score = scorer_for(config, network, learner.average, *step.sampled(config.k))
        pseudo = learner.objective.pseudo_label(step.unlabelled, score)
        counts = (pseudo.weights.sum(dim=1) > 0.01) & important.any(dim=1)
        weighted += counts[important.any(dim=1)].tolist()
        chosen = pseudo.batch.people[pseudo.batch.rows.gather(1, pseudo.targets.argmax(1)[:, None])]
        leads = step.unlabelled.people[step.unlabelled.rows[important]]
        right += (chosen == leads).all(dim=2).any(dim=1)[counts].tolist()
        loss = step_losses(learner, step)["unlabelled"]
        gradient += torch.autograd.grad(loss, network.encoder.attention.weight)[0].abs().sum()
    assert sum(weighted) > len(weighted) / 4
    assert sum(right) > len(right) * 2 / 3
    assert 0 < gradient < torch.inf


@pytest.mark.parametrize("preset", PRESETS)
def test_ranks_is_the_papers_method_in_the_tables_and_on_the_command_line(preset):
    typed = make_config({"preset": preset, "method": "ranks"})
    assert typed == make_config({"preset": preset}, ROWS["ranks"].all_settings)
