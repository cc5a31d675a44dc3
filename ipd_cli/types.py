"""The words that users choose between. Light enough for `ipd --help` to import."""

from typing import Literal, TypeAlias

Kind: TypeAlias = Literal["faces", "bodies"]
Split: TypeAlias = Literal["train", "val", "test"]
Preset: TypeAlias = Literal["fast", "paper"]
Scorer: TypeAlias = Literal["softmax", "mean-teacher", "label-propagation"]
Method: TypeAlias = Literal[
    "ranks", "supervised", "pseudo-label", "mean-teacher", "label-propagation"
]
