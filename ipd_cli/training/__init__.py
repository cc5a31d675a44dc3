"""Semi-supervised training, after Hong, Li and Zheng (CVPR 2020)."""
