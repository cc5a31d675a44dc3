"""A whole run: prepare the photos, train epoch by epoch, and keep the best model on validation."""

import logging
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import torch
from torch.utils.data import DataLoader

from ipd_cli.boxes import Scores
from ipd_cli.dataset.store import Dataset
from ipd_cli.digests import digest_of
from ipd_cli.errors import UsageError, device_errors
from ipd_cli.evaluation.metrics import mean_average_precision
from ipd_cli.evaluation.seen import complete_card
from ipd_cli.folders import locked
from ipd_cli.model.batch import Sample
from ipd_cli.model.checkpoint import FILENAME, Model, mark_finished
from ipd_cli.model.network import new_network, predict_logits
from ipd_cli.model.weights import save_weights
from ipd_cli.progress import duration, track
from ipd_cli.samples import Frontend, frontend_for
from ipd_cli.training import run
from ipd_cli.training.card import kept_card, new_card, validated
from ipd_cli.training.config import TrainConfig
from ipd_cli.training.data import Step, Steps, divide
from ipd_cli.training.engine import Learner, step_losses, train_epoch
from ipd_cli.training.methods import objective_for
from ipd_cli.training.objective import Objective
from ipd_cli.training.processes import Processes
from ipd_cli.training.run import History

ADVICE = "Lower labelled_batch, unlabelled_batch or k through --config, or choose another --device."

log = logging.getLogger(__name__)


class Training:
    """`init` is a model to fine-tune, and `objective` replaces the one that the config names."""

    def __init__(
        self,
        config: TrainConfig,
        datasets: Sequence[Dataset],
        device: str = "auto",
        *,
        init: Model | None = None,
        objective: Objective | None = None,
        frontend: Frontend | None = None,
    ) -> None:
        if init and init.card.network != config.network:
            raise UsageError(
                f"{init.name} has another network than this preset and config ask for."
            )
        self.config, self.init = config, init
        self.parent = parent = complete_card(init) if init else None
        self.objective = objective or objective_for(config)
        self.processes = Processes(device)
        self.frontend = frontend or frontend_for(config.network, self.processes.device)
        self.photos = divide(datasets, config.labelled_ratio, config.seed, parent)
        if config.method == "supervised":
            self.photos = replace(self.photos, unlabelled=[])
        self.card = new_card(config, datasets, self.photos, parent)
        self.plan = run.Plan(
            config=config,
            datasets=[str(dataset.folder.resolve()) for dataset in datasets],
            data_digest=self.photos.digest(),
            init=init.address if init else None,
            own_objective=objective is not None,
            processes=self.processes.count,
        )

    @cached_property
    def steps(self) -> Steps:
        labelled, unlabelled = self.photos.labelled, self.photos.unlabelled
        return Steps(
            self.config,
            self.frontend.samples(labelled),
            [torch.tensor(record.important) for record in labelled],
            self.frontend.samples(unlabelled),
            self.processes.index,
            self.processes.count,
        )

    @cached_property
    def val(self) -> Sequence[Sample]:
        """This process's part of the validation photos."""
        part = self.processes.own_part(len(self.photos.val))
        return self.frontend.samples([self.photos.val[index] for index in part])

    @cached_property
    def learner(self) -> Learner:
        torch.manual_seed(self.config.seed)
        weights = self.init.network.state_dict() if self.init else None
        network = new_network(self.config.network, self.processes.device, weights)
        return Learner.of(
            self.config, self.objective, network, self.processes.share_gradients(network)
        )

    def seconds_per_epoch(self) -> float:
        """From a trial step and a few validation photos, neither of which changes the model."""
        learner, step = self.learner, self.steps[0].to(self.processes.device)
        learner.student.train()
        for _ in range(2):  # the first is slow
            started = time.perf_counter()
            total = torch.stack(list(step_losses(learner, step).values())).sum()
            total.backward()
            total.item()  # waits for a GPU
            per_step = time.perf_counter() - started
        some, started = list(islice(self.val, 4)), time.perf_counter()
        list(predict_logits(learner.product, some))
        per_photo = (time.perf_counter() - started) / max(1, len(some))
        return self.config.steps_per_epoch * per_step + len(self.val) * per_photo

    def run(self, folder: Path) -> History:
        """Train into `folder`, continuing after the last epoch that it holds of this same run."""
        main = self.processes.is_main
        with locked(folder) if main else nullcontext(), device_errors(ADVICE):
            if main:
                run.begin(folder, self.plan, self.photos)
            history = run.read_history(self.processes.agree_on(folder))
            if history and history[-1]["epoch"] < self.config.epochs:
                state = run.load_state(folder)  # which may be an epoch ahead of history.csv
                self.learner.restore(state)
                history = state["history"]
            self.processes.agree_on(None)  # nothing is written until all have read
            if self.init and not history:  # the starting model competes as epoch 0
                self._end_epoch(folder, history, {"epoch": 0}, time.perf_counter())

            done = int(history[-1]["epoch"]) if history else 0
            if done < self.config.epochs:
                self._train_from(done, folder, history)
            if main:
                run.write_history(folder, history)
                mark_finished(folder / FILENAME)
                run.plot_history(folder, history)
        return history

    def _train_from(self, done: int, folder: Path, history: History) -> None:
        config = self.config
        if config.network.encoder == "crops" and self.processes.device.type == "cpu":
            seconds = (config.epochs - done) * self.seconds_per_epoch()
            log.warning("On this CPU the run will take about %s.", duration(seconds))
        steps = self._load_steps(done * config.steps_per_epoch)
        _ = self.val, self.learner  # built now, so that they disturb neither the seed nor the clock
        for epoch in range(done, config.epochs):
            started = time.perf_counter()
            # Seeding each epoch makes a resumed run repeat an uninterrupted one.
            torch.manual_seed(int(digest_of(config.seed, epoch, self.processes.index)[:15], 16))
            row = train_epoch(self.learner, islice(steps, config.steps_per_epoch), epoch)
            self._end_epoch(folder, history, {"epoch": epoch + 1, **row}, started)
        next(steps, None)  # ends the progress bar and the workers

    def _load_steps(self, first: int) -> Iterator[Step]:
        loader = DataLoader(
            self.steps,
            batch_size=None,
            sampler=range(first, self.config.epochs * self.config.steps_per_epoch),
            num_workers=min(self.config.workers, (os.cpu_count() or 1) - 1),
            generator=torch.Generator(),  # or it would draw from the seeded one
        )
        return track(loader, "Training")

    def _end_epoch(
        self, folder: Path, history: History, row: dict[str, float], started: float
    ) -> None:
        product = self.learner.product
        logits: list[Scores] = self.processes.join(list(predict_logits(product, self.val)))
        row["val_mAP"] = mean_average_precision(logits, [r.targets for r in self.photos.val])
        row["settled"] = not 0 < row["epoch"] <= self.config.settling * self.config.epochs
        history.append(row | {"seconds": round(time.perf_counter() - started, 2)})
        if self.processes.is_main:
            if run.best_epoch(history) is history[-1]:
                card = validated(self.card, row, logits, self.photos.val, self.parent)
                if self.parent and row["epoch"] == 0:
                    card = kept_card(self.parent, card)
                save_weights(folder / FILENAME, card, product)
            run.save_state(folder, self.learner.state() | {"history": history})
            run.write_history(folder, history)
