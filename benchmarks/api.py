"""Seconds per photo through the Python API, once it is warm.

python -m benchmarks.api FOLDER
"""

import sys
import time
from pathlib import Path

from ipd_cli import Predictor

if __name__ == "__main__":
    predictor, photos = Predictor(), sorted(Path(sys.argv[1]).iterdir())
    list(predictor.predict(photos[:4]))
    started = time.perf_counter()
    list(predictor.predict(photos))
    together = time.perf_counter()
    for photo in photos[:30]:
        predictor(photo)
    print((together - started) / len(photos), (time.perf_counter() - together) / 30)
