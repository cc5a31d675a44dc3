import os
import socket
import subprocess
import sys
from pathlib import Path

import torch

from tests.helpers import QUICK_TOML, read_csv, write

# `ipd train`, with each process noting its batches and its final weights.
WATCHED = """
import os, torch
from ipd_cli.commands.app import main
from ipd_cli.training import engine

def watched(learner, step, original=engine.step_losses):
    notes["weights"] = learner.network.state_dict()
    notes["photos"] += step.labelled.scenes
    return original(learner, step)

notes, engine.step_losses = {"photos": []}, watched
try:
    main()
finally:
    torch.save(notes, f"process-{os.environ['RANK']}.pt")
"""


def test_two_processes_under_torchrun_train_one_model(demo, ipd):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    loopback = ["--master-addr=127.0.0.1", f"--master-port={port}"]
    train = ["train", "--dataset", demo.folder, "--config", write("quick.toml", QUICK_TOML)]
    outcome = subprocess.run(
        [*torchrun, *loopback, write("watched.py", WATCHED), *train, "--device", "cpu"],
        env=os.environ | {"GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1]},
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert outcome.returncode == 0, outcome.stderr

    first, second = (torch.load(f"process-{rank}.pt") for rank in (0, 1))
    torch.testing.assert_close(first["weights"], second["weights"], atol=0, rtol=0)
    assert not any(map(torch.equal, first["photos"][:4], second["photos"][:4], strict=True))
    assert [path.name for path in Path("runs").glob("[!.]*")] == ["demo-ranks"]
    assert outcome.stdout.count("validation mAP") == 1
    best = max(float(row["val_mAP"]) for row in read_csv("runs/demo-ranks/history.csv")[1:])
    assert abs(ipd("eval", "--split", "val", "--json").json["mAP"] - best) < 1e-9
