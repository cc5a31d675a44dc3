"""Seconds that the paper's network takes for one photo or one training step, with 8 people each.

python -m benchmarks.paper photo|step
"""

import sys
import timeit
from dataclasses import replace

import numpy as np
import torch

from benchmarks.inputs import SAMPLES
from ipd_cli.boxes import from_xywh
from ipd_cli.media.image import open_photo
from ipd_cli.model.crop_encoder import crop_sample
from ipd_cli.model.network import new_network, predict_logits
from ipd_cli.training.config import PRESETS
from ipd_cli.training.data import Steps
from ipd_cli.training.engine import Learner, train_epoch
from ipd_cli.training.methods import objective_for


def main(work: str) -> None:
    # At this alpha even an untrained network has 7 pseudo-negatives, so no work is skipped.
    config = replace(PRESETS["paper"], alpha=0.999999, learning_rate=1e-6)
    network = new_network(config.network, torch.device("cpu"))
    boxes = from_xywh(np.array([[90 * number, 60 * number, 70, 90] for number in range(8)], float))
    samples = [crop_sample(open_photo(path), boxes, "faces") for path in SAMPLES]
    learner = Learner(config, objective_for(config), network, network)
    step = Steps(config, samples[:1], [torch.arange(8) == 0], samples)[0]
    jobs = {
        "photo": lambda: list(predict_logits(network, samples[:1])),
        "step": lambda: train_epoch(learner, [step], 100),
    }
    print(min(timeit.repeat(jobs[work], number=1, repeat=4)))


if __name__ == "__main__":
    main(sys.argv[1])
