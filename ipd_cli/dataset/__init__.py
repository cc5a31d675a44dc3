"""Datasets: photos with the boxes, labels and splits of their people."""
