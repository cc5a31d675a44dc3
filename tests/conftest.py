import json
import socket
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from ipd_cli.commands.app import main
from ipd_cli.dataset.build import build_dataset
from ipd_cli.dataset.recipes import Recipe
from ipd_cli.detection import tidy
from ipd_cli.model.people import People
from ipd_cli.utils.cache import cache_folder
from tests.site import Site

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory, pytestconfig):
    """Exported graphs take long to make and are named by their source, so pytest keeps them."""
    folder = tmp_path_factory.mktemp("cache")
    (folder / "graphs").symlink_to(pytestconfig.cache.mkdir("graphs"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IPD_CACHE_DIR", str(folder))
        yield


@pytest.fixture
def empty_cache(monkeypatch, empty_working_folder):
    """But for the graphs."""
    Path("cache").mkdir()
    Path("cache/graphs").symlink_to(cache_folder() / "graphs")
    monkeypatch.setenv("IPD_CACHE_DIR", str(Path("cache").resolve()))


@pytest.fixture(autouse=True)
def empty_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs reference values and photos that cannot be redistributed (../shared)")
    return SHARED


@pytest.fixture
def offline(monkeypatch):
    """Call it to fail the test if anything looks up a host or connects from then on."""
    attempts = []

    def refuse(*arguments, **_):
        attempts.append(arguments)
        raise OSError("the network is off")

    def disconnect():
        monkeypatch.setattr(socket, "getaddrinfo", refuse)
        monkeypatch.setattr(socket.socket, "connect", refuse)

    yield disconnect
    assert not attempts


@pytest.fixture(scope="session")
def demo(tmp_path_factory, private_cache):
    folder = tmp_path_factory.mktemp("datasets") / "demo"
    return build_dataset("demo", Recipe("faces", synthetic=50), folder)


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def json(self):
        (value,) = self.lines
        return value


@pytest.fixture
def ipd(capsys):
    """Runs the command in this process, and checks its exit code."""

    def run(*arguments, code=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        outcome = Outcome(stop.value.code or 0, *capsys.readouterr())
        assert outcome.code == code, outcome.err
        return outcome

    return run


@pytest.fixture
def two_people_everywhere(monkeypatch, empty_cache):
    """Stands in for every detector: one person on the left of a photo, one on the right."""

    class Detector:
        photos = 0

        def __call__(self, photos):
            self.photos += len(photos)
            halves = [[0.1, 0.2, 0.4, 0.8], [0.6, 0.2, 0.9, 0.8]]
            return [tidy(People.of(halves, self.kind), (1, 1), photo.size) for photo in photos]

    def load(name, kind, *_):
        detector.kind = kind
        return detector

    detector = Detector()
    monkeypatch.setattr("ipd_cli.detection.load_detector", load)
    return detector


@pytest.fixture
def serve(monkeypatch):
    """Starts sites on loopback, each from a table of paths."""
    monkeypatch.setenv("no_proxy", "*")
    with ExitStack() as sites:
        yield lambda pages, **options: sites.enter_context(Site(pages, **options))
