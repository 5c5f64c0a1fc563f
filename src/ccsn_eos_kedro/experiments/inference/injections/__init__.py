"""Simulated signals in detector noise.

`recovery` runs the analysis on injections, for the `checks` that `planning` defines, for
`upper_limits` and for the forecasts. `emission` holds signals with two polarisations.
"""
