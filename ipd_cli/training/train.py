"""A whole run: prepare the photos, train epoch by epoch, and keep the best model on validation."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import asdict, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import torch
from torch.utils.data import DataLoader

from ipd_cli.boxes import Scores
from ipd_cli.dataset.features import SampleLoader
from ipd_cli.dataset.store import Dataset, read_datasets
from ipd_cli.errors import IpdError, UsageError, device_errors, log
from ipd_cli.evaluation.metrics import mean_average_precision
from ipd_cli.media.hashing import sha256_of
from ipd_cli.model import checkpoint
from ipd_cli.model.batch import Sample
from ipd_cli.model.checkpoint import FILENAME, RUNS, Model
from ipd_cli.model.network import Point, as_weights, new_network, predict_logits
from ipd_cli.training import artifacts
from ipd_cli.training.artifacts import Epoch, History, calibrated_card
from ipd_cli.training.config import PRESETS, Settings, TrainConfig, make_config
from ipd_cli.training.data import Step, Steps, split_for_training
from ipd_cli.training.distributed import ProcessGroup
from ipd_cli.training.engine import Learner, train_epoch
from ipd_cli.training.methods import objective_for
from ipd_cli.training.objective import Objective
from ipd_cli.training.teacher import teacher_logits
from ipd_cli.training.tensorboard import event_log
from ipd_cli.utils.fs import lock_folder, new_folder, newest
from ipd_cli.utils.progress import track

# At the full rate, a few dozen photos undo what the model knew. It needs no time to settle.
FINE_TUNING = {"learning_rate": 0.0002, "settling": 0}
ADVICE = "Lower labelled_batch, unlabelled_batch or k through --config, or choose another --device."


class Training:
    """`init` is a model to fine-tune. `teacher` and `objective` replace the config's own."""

    def __init__(
        self,
        config: TrainConfig,
        datasets: Sequence[Dataset],
        device: str = "auto",
        *,
        init: Model | None = None,
        teacher: Model | None = None,
        objective: Objective | None = None,
        loader: SampleLoader | None = None,
    ) -> None:
        if init and init.card.network != config.network:
            raise UsageError(f"{init.name} has another network than the preset and config ask for.")
        if config.network.feature_recipe == 2 and not init:  # a dataset has one kind of box
            raise UsageError("feature_recipe 2 needs --init bundled or --init open.")
        if teacher and config.method != "ranks":
            raise UsageError("--teacher goes only with --method ranks.")
        with torch.device("meta"):
            Point(config.network)  # refuses a wrong backbone before a run's folder is made
        self.init, self.teacher = init, teacher
        self.parent = parent = checkpoint.complete_card(init) if init else None
        self.objective = objective or objective_for(config, has_teacher=teacher is not None)
        self.processes = ProcessGroup(device)
        self.adapter = init.adapter if init else {}  # which stays as it is
        self.loader = loader or SampleLoader(config.network, self.processes.device, self.adapter)
        teacher_card = checkpoint.complete_card(teacher) if teacher else None
        seen = [photo for card in (parent, teacher_card) if card for photo in card.seen]
        self.photos = split_for_training(datasets, config.labelled_ratio, config.seed, seen)
        # The supervised control takes as many steps as the methods that use the pool.
        self.config = config = config.covering(len(self.photos.unlabelled))
        if config.method == "supervised":
            self.photos = replace(self.photos, unlabelled=[])
        self.card = artifacts.new_card(config, datasets, self.photos, parent)
        if teacher_card:
            self.card = artifacts.taught_by(teacher_card, self.card)
        self.plan = artifacts.RunInfo(
            config=config,
            datasets=[str(dataset.folder.resolve()) for dataset in datasets],
            data_digest=self.photos.digest(),
            init=init.address if init else None,
            teacher=teacher.address if teacher else None,
            own_objective=objective is not None,
            processes=self.processes.world_size,
        )

    @cached_property
    def steps(self) -> Steps:
        labelled, unlabelled = self.photos.labelled, self.photos.unlabelled
        important = [torch.tensor(record.important) for record in labelled]
        shard = self.processes.rank, self.processes.world_size
        steps = Steps(
            self.config, self.loader(labelled), important, self.loader(unlabelled), *shard
        )
        if self.teacher is None:
            return steps
        logits = teacher_logits(self.teacher, unlabelled, self.processes.device)
        return replace(steps, teacher_logits=logits)

    @cached_property
    def val(self) -> Sequence[Sample]:
        """This process's part of the validation photos."""
        return self.loader(self.processes.shard(self.photos.val))

    @cached_property
    def learner(self) -> Learner:
        torch.manual_seed(self.config.seed)
        weights = self.init.weights if self.init else None
        network = new_network(self.config.network, self.processes.device, weights)
        student = self.processes.share_gradients(network)
        return Learner(self.config, self.objective, network, student)

    def run(self, folder: Path, tensorboard: bool = False) -> History:
        """Train into `folder`, continuing after the last epoch that it holds of this same run."""
        main = self.processes.is_main
        with lock_folder(folder) if main else nullcontext(), device_errors(ADVICE):
            if main:
                artifacts.begin(folder, self.plan, self.photos)
            history = artifacts.read_history(self.processes.broadcast(folder))
            if history and history[-1]["epoch"] < self.config.epochs:
                state = artifacts.load_state(folder)  # which may be an epoch ahead of history.csv
                self.learner.restore(state)
                history = state["history"]
            self.processes.barrier()  # nothing is written until all have read
            logs = event_log(folder, history) if tensorboard and main else nullcontext()
            with logs as log_epoch:
                for row in self._remaining_epochs(folder, history):
                    if log_epoch:
                        log_epoch(row)
            if main:
                artifacts.write_history(folder, history)
                checkpoint.mark_finished(folder / FILENAME)
                artifacts.plot_history(folder, history)
        return history

    def _remaining_epochs(self, folder: Path, history: History) -> Iterator[Epoch]:
        """Yields each one's row, once it is in the history and the run is saved."""
        config = self.config
        if self.init and not history:  # the starting model competes as epoch 0
            yield self._end_epoch(folder, history, {"epoch": 0}, time.perf_counter())
        done = int(history[-1]["epoch"]) if history else 0
        if done >= config.epochs:
            return
        if config.network.encoder == "crops" and self.processes.device.type == "cpu":
            log.warning("This network needs a GPU. On a CPU, a full run takes days.")
        if self.processes.world_size > 1:  # each encodes a part, and finds the rest in the cache
            self.loader(self.processes.shard(self.photos.labelled + self.photos.unlabelled))
            self.processes.barrier()
        steps = self._load_steps(done * config.steps_per_epoch)
        _ = self.val, self.learner  # built now, so that they disturb neither the seed nor the clock
        for epoch in range(done, config.epochs):
            started = time.perf_counter()
            # Seeding each epoch makes a resumed run repeat an uninterrupted one.
            torch.manual_seed(int(sha256_of(config.seed, epoch, self.processes.rank)[:15], 16))
            row = train_epoch(self.learner, islice(steps, config.steps_per_epoch), epoch)
            yield self._end_epoch(folder, history, {"epoch": epoch + 1, **row}, started)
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

    def _end_epoch(self, folder: Path, history: History, row: Epoch, started: float) -> Epoch:
        model = self.learner.average
        logits: list[Scores] = self.processes.all_gather(list(predict_logits(model, self.val)))
        targets = [record.targets if record.has_ranking else [] for record in self.photos.val]
        row["val_mAP"] = mean_average_precision(logits, targets)
        settles_at = self.config.settling * self.config.epochs
        row["settled"] = row["epoch"] == 0 or row["epoch"] > settles_at
        history.append(row | {"seconds": round(time.perf_counter() - started, 2)})
        if self.processes.is_main:
            if artifacts.best_epoch(history) is history[-1]:
                card = calibrated_card(self.card, row, logits, self.photos.val, self.parent)
                if self.parent and row["epoch"] == 0:
                    card = artifacts.kept_card(self.parent, card)
                checkpoint.save_weights(
                    folder / FILENAME, card, as_weights(model.state_dict()), self.adapter
                )
            artifacts.save_state(folder, self.learner.state() | {"history": history})
            artifacts.write_history(folder, history)
        return history[-1]


def prepare_run(
    settings: Settings,
    names: list[str],
    init: str | None,
    teacher: str | None,
    out: Path | None,
    resume: bool,
    device: str,
) -> tuple[Training, Path]:
    """From what a user asked for: a new run, a fine-tuning, or one to resume."""
    if resume and not (out := out or newest(RUNS, artifacts.MARKER)):
        raise IpdError(f"There is no run in {RUNS}/ to resume. Name one with --out.")
    # With --resume, an --out that holds no run yet starts one, so a job script needs one command.
    earlier = artifacts.read_run_info(out) if resume and out else None
    inherited: Settings = {}
    if earlier:
        inherited = asdict(earlier.config)
        names, init = names or earlier.datasets, init or earlier.init
        teacher = teacher or earlier.teacher
    parent = checkpoint.load_model(init) if init else None
    if parent and earlier and out:
        parent = _as_it_was(parent, out / FILENAME)
    elif parent:
        preset = PRESETS[parent.card.training["preset"]]
        inherited = asdict(replace(preset, network=parent.card.network)) | FINE_TUNING

    config = make_config(inherited, settings)
    if config.method != "ranks" and settings.keys() & {"scorer", "ranks", "isw", "ew"}:
        raise UsageError("--scorer, --no-ranks, --no-isw and --no-ew go only with --method ranks.")
    if teacher and "scorer" in settings:
        raise UsageError("--teacher takes the place of --scorer. Give one of them.")
    datasets = read_datasets(names)
    frozen = checkpoint.load_model(teacher) if teacher else None
    training = Training(config, datasets, device, init=parent, teacher=frozen)
    default = RUNS / f"{'+'.join(dataset.info.name for dataset in datasets)}-{config.method}"
    if out and not earlier and (out / artifacts.MARKER).is_file():
        raise IpdError(f"{out} already holds a run. Add --resume, or choose another --out.")
    if training.processes.is_main and not earlier:
        out = new_folder(out, default)
    folder = training.processes.broadcast(out or default)

    photos, action = training.photos, "Training"
    if earlier:
        action = f"Resuming {folder}"
    elif parent:
        action = f"Fine-tuning {parent.name}"
    titles = " and ".join(dataset.info.title for dataset in datasets)
    how = f"preset {config.preset}, method {training.card.method}"
    share = f"{100 * config.labelled_ratio:.0f} % of the labels"
    log.info("%s on %s: %s, %s, seed %d.", action, titles, how, share, config.seed)
    counts = *map(len, (photos.labelled, photos.unlabelled, photos.val)), training.processes.device
    log.info("%d labelled, %d unlabelled and %d validation photos, on %s.", *counts)
    if not photos.unlabelled and config.method != "supervised":
        log.info("Without unlabelled photos, %s has nothing to add to the labels.", config.method)
    return training, folder


def _as_it_was(parent: Model, saved: Path) -> Model:
    """If an upgrade has replaced the model that a run began from, its own model stands in."""
    if not saved.is_file():
        return parent
    own = checkpoint.read_model(saved)
    same_adapter = checkpoint.digests(own.adapter) == checkpoint.digests(parent.adapter)
    if same_adapter and own.card.network == parent.card.network:
        return parent
    return replace(own, path=parent.path)
