"""The excess-power search for a supernova that has no bounce signal.

`spectrogram` transforms the strain, and `calibration` corrects it for non-stationary noise.
`priors` models each source's power in time and frequency, and `likelihood` compares that with the
data. `evidence` averages over time, and `region` measures a signal.
"""
