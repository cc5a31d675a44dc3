"""Times each command as users call it, beside a yardstick that makes machines comparable.

    python -m benchmarks.speed [--data PATH] [GROUP ...]

Y is one ResNet-50 forward pass of 8 x 3 x 224 x 224 in float32, the best of three. A time per
photo is the difference between a large and a small folder, so start-up is counted on its own.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from benchmarks import inputs
from ipd_cli.dataset.store import read_dataset
from ipd_cli.utils.cache import cache_folder

ROOT = Path(__file__).parents[1]
IPD = Path(sys.executable).with_name("ipd")
GRAPHS = cache_folder() / "graphs"
YARDSTICK = """
import timeit, torch, torchvision
network, batch = torchvision.models.resnet50().eval(), torch.randn(8, 3, 224, 224)
with torch.no_grad():
    print(min(timeit.repeat(lambda: network(batch), number=1, repeat=4)[1:]))
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float
    output: str


@dataclass(frozen=True)
class Measurement:
    work: str
    measured: float
    target: float  # at most
    unit: str
    seconds: float | None = None


def run(*command: object, cache: str | None = None) -> Cost:
    """With an empty cache unless one is named, so that only the exported graphs are reused."""
    with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryFile("w+") as output:
        if not (graphs := Path(cache or empty, "graphs")).exists():
            graphs.parent.mkdir(exist_ok=True)
            graphs.symlink_to(GRAPHS)
        environment = os.environ | {"IPD_CACHE_DIR": cache or empty, "PYTHONPATH": str(ROOT)}
        started = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=output, env=environment
        )
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        output.seek(0)
        if process.returncode:
            sys.exit(f"{command} failed:\n{output.read()}")
        return Cost(
            seconds, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6), output.read()
        )


def best(*command: object, of: int = 3) -> Cost:
    return min((run(*command) for _ in range(of)), key=lambda cost: cost.seconds)


def per_photo(folder: Path, *flags: object) -> Cost:
    photos = sorted(folder.iterdir())
    few, many = (best(IPD, "annotate", *some, *flags, of=2) for some in (photos[:4], photos))
    return Cost((many.seconds - few.seconds) / (len(photos) - 4), many.gigabytes, "")


def annotating(y: float, data: Path | None) -> Iterator[Measurement]:
    def in_y(work: str, seconds: float, target: float) -> Measurement:
        return Measurement(work, seconds / y, target, "Y", seconds)

    folder, alone = inputs.photo_folder(Path("1024"), 84, 1024, data), ("--json", "--no-draw")
    yield in_y("`annotate`, 1024 px: decode to picture", per_photo(folder).seconds, 0.2)
    many, one = map(float, run(sys.executable, "-m", "benchmarks.api", folder).output.split())
    yield in_y("`Predictor.predict` on a list of them, per photo", many, 0.2)
    yield in_y("`Predictor`, one photo at a time", one, 0.2)

    def with_boxes(people: int) -> float:
        boxes = inputs.label_file(Path("b.csv"), [path.name for path in folder.iterdir()], people)
        return per_photo(folder, *alone, "--people", "faces", "--boxes", boxes).seconds

    yield in_y("Rank 8 given boxes", eight := with_boxes(8), 0.16)
    yield Measurement("the same with 100 people", with_boxes(100) / eight, 1.2, "x 8 people")
    large = per_photo(inputs.photo_folder(Path("24"), 28, 6000, data), *alone)
    yield in_y("`annotate --json --no-draw`, 24 megapixels", large.seconds, 0.25)
    yield Measurement("its memory", large.gigabytes, 0.5, "GB")


def video(y: float, data: Path | None) -> Iterator[Measurement]:
    short, long = (run(IPD, "annotate", inputs.clip(Path(f"{n}.mp4"), n, data)) for n in (3, 30))
    yield Measurement(
        "Marked 1080p video, 30 s at 30 frames", long.seconds / 30, 1, "x its length", long.seconds
    )
    yield Measurement("its memory", long.gigabytes / short.gigabytes, 1.1, "x a tenth as long")


def datasets(y: float, data: Path | None) -> Iterator[Measurement]:
    """Each is the difference between 160 photos and 40."""
    costs = []
    for count in (40, 160):
        folder = inputs.photo_folder(Path(f"photos-{count}"), count, 1024, data)
        labels = inputs.label_file(Path("l.csv"), [path.name for path in folder.iterdir()], None)
        build = IPD, "build-dataset", "--images", folder, "--people", "faces"
        run(*build, f"labelled-{count}", "--labels", labels)
        used = sum(
            r.split != "test" for r in read_dataset(Path(f"datasets/labelled-{count}")).records
        )
        annotate = run(IPD, "annotate", folder, "--no-draw")
        detect = run(*build, f"found-{count}", "--detector", "bundled")
        train = run(IPD, "train", "--dataset", f"labelled-{count}", "--epochs", 1)
        costs.append((count, used, annotate.seconds, detect.seconds, train.seconds))
    photos, trained, *seconds = (large - small for small, large in zip(*costs, strict=True))
    unit, each = "x `annotate --no-draw`", seconds[0] / photos
    for work, cost in {
        "`build-dataset --detector bundled`, per photo": seconds[1] / photos,
        "A first `train`, per new photo": seconds[2] / trained,
    }.items():
        yield Measurement(work, cost / each, 1.3, unit, cost)


def starting(y: float, _: Path | None) -> Iterator[Measurement]:
    one, timm = best(IPD, "annotate", inputs.SAMPLES[0]), best(sys.executable, "-c", "import timm")
    yield Measurement(
        "`ipd annotate photo.jpg`", one.seconds / timm.seconds, 0.35, "x `import timm`", one.seconds
    )
    yield Measurement("`ipd --help`", best(IPD, "--help").seconds, 0.3, "s")
    build_blotches("info", 1832)
    yield Measurement("`ipd info`, 1,832 photos", best(IPD, "info", "info").seconds, 1.5, "s")


def paper(y: float, _: Path | None) -> Iterator[Measurement]:
    photo, step = (
        run(sys.executable, "-m", "benchmarks.paper", work) for work in ("photo", "step")
    )
    yield Measurement(
        "`paper`: one photo with 8 people", float(photo.output.split()[-1]) / y, 1.9, "Y"
    )
    yield Measurement("`paper`: one training step", float(step.output.split()[-1]) / y, 22, "Y")
    yield Measurement("its memory", step.gigabytes, 6, "GB")


def build_blotches(name: str, count: int) -> Cost:
    folder = inputs.blotch_folder(Path(f"{name}-photos"), count)
    labels = inputs.label_file(Path(f"{name}.csv"), [f"{n}.jpg" for n in range(count)], None)
    return run(
        IPD, "build-dataset", name, "--images", folder, "--labels", labels, "--people", "faces"
    )


def building(y: float, _: Path | None) -> Iterator[Measurement]:
    small, large = build_blotches("small", 4_000), build_blotches("large", 40_000)
    yield Measurement(
        "`build-dataset`, 40,000 photos", large.seconds / small.seconds, 11, "x 4,000"
    )
    yield Measurement("its memory", large.gigabytes, 2, "GB")


def training(y: float, data: Path | None) -> Iterator[Measurement]:
    if data:
        sources = "--images", data / "faces/images", "--labels", data / "faces/people.csv"
        run(IPD, "build-dataset", "faces", *sources, "--people", "faces")
    else:
        build_blotches("faces", 1832)
    first, cached = (run(IPD, "train", "--dataset", "faces", cache="cache") for _ in range(2))
    name = "faces" if data else "1,832 drawn photos"
    yield Measurement(
        f"`fast`: a default run on {name}, features cached", cached.seconds / y, 100, "Y"
    )

    build_blotches("tenth", 183)
    few = [run(IPD, "train", "--dataset", "tenth", "--epochs", 1, cache="cache") for _ in range(2)]
    counts = [
        sum(r.split != "test" for r in read_dataset(Path("datasets", n)).records)
        for n in ("faces", "tenth")
    ]
    growth = (
        (first.seconds - cached.seconds)
        / counts[0]
        / ((few[0].seconds - few[1].seconds) / counts[1])
    )
    yield Measurement("feature extraction per photo", growth, 1.1, "x a tenth of the photos")


def scaling(y: float, _: Path | None) -> Iterator[Measurement]:
    """One real feature map is linked under every photo's key, which saves half an hour."""
    build_blotches("tenfold", 18_320)
    run(sys.executable, "-m", "benchmarks.fill_cache", "tenfold", cache="cache")
    cost = run(IPD, "train", "--dataset", "tenfold", cache="cache")
    yield Measurement("memory of a run on 18,320 photos, features cached", cost.gigabytes, 4, "GB")


class _SlowPhoto(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    photo = inputs.blotch(0)

    def do_GET(self) -> None:
        time.sleep(0.1)
        found = self.path.endswith(".jpg")
        body = self.photo + self.path.encode() if found else b""  # no two files are the same
        self.send_response_only(200 if found else 404)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def crawling(y: float, _: Path | None) -> Iterator[Measurement]:
    """16 sites and 64 connections. The whole build is timed, against img2dataset's download."""
    with ExitStack() as stack:
        ThreadingHTTPServer.request_queue_size = 256
        sites = [
            stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), _SlowPhoto))
            for _ in range(16)
        ]
        for site in sites:
            threading.Thread(target=site.serve_forever, daemon=True).start()
            stack.callback(site.shutdown)
        urls = [f"http://127.0.0.1:{sites[n % 16].server_port}/{n}.jpg" for n in range(2000)]
        Path("urls.txt").write_text("\n".join(urls))
        Path("urls.csv").write_text(
            "url,x1,y1,x2,y2\n" + "".join(f"{url},9,9,90,90\n" for url in urls)
        )
        flags = "--urls", "urls.csv", "--people", "faces", "--allow-private-hosts"
        ours = run(IPD, "build-dataset", "crawl", *flags).seconds
        if peer := shutil.which("img2dataset"):
            os.environ.update(
                NO_ALBUMENTATIONS_UPDATE="1", WANDB_MODE="disabled"
            )  # no phoning home
            alike = "--thread_count=64", "--processes_count=1", "--disable_all_reencoding=True"
            theirs = run(peer, "urls.txt", "--output_folder=peer", *alike).seconds
            yield Measurement(
                f"crawl 2,000 URLs and build, in {ours:.1f} s", ours / theirs, 1, "x img2dataset"
            )
        else:
            ideal = 2000 * 0.1 / 64
            yield Measurement(
                "crawl 2,000 URLs and build; img2dataset is not on the PATH", ours, ideal, "s"
            )


GROUPS: dict[str, Callable[[float, Path | None], Iterator[Measurement]]] = {
    group.__name__: group
    for group in (
        annotating,
        starting,
        video,
        datasets,
        paper,
        training,
        scaling,
        crawling,
        building,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Time ipd's commands.")
    parser.add_argument("groups", nargs="*", help=f"some of {', '.join(GROUPS)}")
    parser.add_argument("--data", type=lambda text: Path(text).resolve(), help="holds faces/")
    arguments = parser.parse_args()
    GRAPHS.mkdir(parents=True, exist_ok=True)
    run(IPD, "annotate", inputs.SAMPLES[0], "--out", tempfile.mkdtemp())  # which exports them
    y = float(run(sys.executable, "-c", YARDSTICK).output)
    print(f"Y = {y:.3f} s on {os.cpu_count()} cores\n")
    print("| Work | Seconds | Measured | Target |\n|---|---|---|---|")
    for name in arguments.groups or GROUPS:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            for row in GROUPS[name](y, arguments.data):
                seconds = "" if row.seconds is None else f"{row.seconds:.3g}"
                cells = row.work, seconds, f"{row.measured:.3g} {row.unit}", f"{row.target:.3g}"
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
