"""Who gives the people of an unlabelled photo their scores z+: the paper's function g."""

from torch import Tensor

from ipd_cli.model.batch import Batch
from ipd_cli.model.network import Point


def softmax_scores(network: Point, batch: Batch) -> Tensor:
    """The network's own opinion, without dropout or augmentation."""
    with network.evaluating():
        return network(batch).sigmoid()
