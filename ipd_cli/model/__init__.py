"""POINT (Li, Hong and Zheng, CVPR 2019): an encoder, the relation module and a classifier."""
