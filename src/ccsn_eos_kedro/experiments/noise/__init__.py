"""Forecasts in detector noise: the range of detection, and the accuracy of the EOS.

`networks` builds the detectors, and `detection` finds their range. `comparisons` tests the Bayesian
analysis and the `published` methods on the same injections, and `scores` summarises the outcomes.
"""
