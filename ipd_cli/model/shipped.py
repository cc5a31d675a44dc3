"""The models that come with ipd. Light enough to import without torch."""

from pathlib import Path

# Each folder holds a model.safetensors and its detector.safetensors.
SHIPPED = {name: Path(__file__).parent / "weights" / name for name in ("bundled", "open")}
