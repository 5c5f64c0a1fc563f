"""The searches of whitened strain.

`snr_series` gives the times of `triggers`. In the `window` around one, `coherent` sums the
detectors and `burst` computes the log evidences of `burst_models`. `excess_power` models the other
data. `off_source` supplies the noise for calibration, injections and the `background`.
"""
