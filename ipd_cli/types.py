"""The words that users choose between. Light enough for `ipd --help` to import."""

from typing import Literal

Kind = Literal["faces", "bodies"]
Split = Literal["train", "val", "test"]
Preset = Literal["fast", "paper"]
Scorer = Literal["softmax", "mean-teacher", "label-propagation"]
Method = Literal["ranks", "supervised", "pseudo-label", "mean-teacher", "label-propagation"]
Framing = Literal["wide", "body", "portrait", "head"]
