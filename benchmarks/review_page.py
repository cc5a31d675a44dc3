"""Milliseconds from a key to the end of the frame that shows its effect, on the review page.

python -m benchmarks.review_page annotated/report.html [--photos 2000]
"""

import argparse
import json
import re
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

KEYS = "2", "Shift+Digit3", "u", "Enter", "0", "ArrowRight", "g", "End", "Enter", "Home"
# A message that is posted in an animation frame arrives once that frame has been painted.
STOPWATCH = """
window.costs = [];
let started;
addEventListener("keydown", () => (started = performance.now()), { capture: true });
addEventListener("keydown", ({ key }) => {
  const handling = performance.now() - started;
  requestAnimationFrame(() => {
    const frame = performance.now(), channel = new MessageChannel();
    channel.port1.onmessage = () => costs.push([key, handling + performance.now() - frame]);
    channel.port2.postMessage(0);
  });
});
"""


def multiplied(report: Path, count: int) -> Path:
    """Makes a report one of so many different photos, each with a preview of its own."""
    text = report.read_text("utf-8")
    (stored,) = re.findall('type="application/json">(.*?)</script>', text)
    values, photos = json.loads(stored), []
    for number in range(count):
        photo = values["photos"][number % len(values["photos"])]
        preview = f"previews/copy-{number}.jpg"
        (report.parent / preview).hardlink_to(report.parent / photo["preview"])
        photos.append(
            photo | {"name": f"{number}.jpg", "id": f"faces-{number}", "preview": preview}
        )
    report.write_text(text.replace(stored, json.dumps(values | {"photos": photos})), "utf-8")
    return report


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the keys of the review page.")
    parser.add_argument("report", type=Path)
    parser.add_argument("--photos", type=int, default=2000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        shutil.copytree(arguments.report.parent, folder, dirs_exist_ok=True)
        report = multiplied(Path(folder, arguments.report.name), arguments.photos)
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        started = time.perf_counter()
        page.goto(report.as_uri())
        print(f"opening: {1000 * (time.perf_counter() - started):.0f} ms")
        page.evaluate(STOPWATCH)
        for number in range(20):
            for key in (*["ArrowRight"] * number, *KEYS):
                page.keyboard.press(key)
                page.wait_for_timeout(60)
        costs = page.evaluate("costs")
    for key in dict.fromkeys(key for key, _ in costs if key != "Shift"):
        own = [cost for one, cost in costs if one == key]
        print(f"{key}: median {np.median(own):.1f} ms, slowest {max(own):.1f} ms")


if __name__ == "__main__":
    main()
