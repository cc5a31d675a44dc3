import hashlib
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from ipd_cli.errors import IpdError
from ipd_cli.model.hub import hub_file
from tests.helpers import TWO_MEN, spoil, write
from tests.site import Page

WEIGHTS = b"weights" * 100
HEADERS = {"X-Repo-Commit": "1" * 40, "ETag": f'"{hashlib.sha256(WEIGHTS).hexdigest()}"'}


def python_with_hub_at(url, *arguments):
    """The hub's client reads its settings once, so it needs a process of its own."""
    environment = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
    environment |= {"HF_ENDPOINT": url, "HF_HOME": "hub", "IPD_CACHE_DIR": "cache"}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def test_weights_are_asked_for_once_and_nothing_else_is(serve):
    site = serve({"/a/b/resolve/main/w": Page(WEIGHTS, headers=HEADERS)})
    fetch = "from ipd_cli.model.hub import hub_file; print(len(hub_file('a/b', 'w').read_bytes()))"
    assert python_with_hub_at(site.url, "-c", fetch).stdout == f"{len(WEIGHTS)}\n"
    assert set(site.paths) == set(site.pages)
    assert not any("torch" in headers["User-Agent"] for _, _, headers in site.visits)
    site.visits.clear()
    assert python_with_hub_at(site.url, "-c", fetch).stdout == f"{len(WEIGHTS)}\n"
    assert not site.visits


def test_without_the_hub_the_first_use_says_what_to_do(serve):
    outcome = python_with_hub_at(serve({}).url, "-m", "ipd_cli", "annotate", TWO_MEN)
    assert outcome.returncode == 1
    assert "Check the connection" in outcome.stderr.splitlines()[-1]


def test_damaged_weights_are_refused(monkeypatch):
    blob = write(hashlib.sha256(WEIGHTS).hexdigest(), WEIGHTS.decode())
    Path("w").symlink_to(blob)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: "w")
    assert hub_file("a/b", "w").read_bytes() == WEIGHTS
    spoil(blob)
    with pytest.raises(IpdError, match=f"{blob} is damaged. Delete it"):
        hub_file("a/b", "w")


def test_the_backbone_is_asked_for_at_a_fixed_revision(serve):
    site = serve({})
    python_with_hub_at(site.url, "-m", "ipd_cli", "annotate", TWO_MEN)
    assert re.search("/resolve/[0-9a-f]{40}/model.safetensors", site.paths[0])
