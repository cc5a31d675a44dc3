"""Comparing methods across labelled ratios and seeds: the paper's tables and figures."""
