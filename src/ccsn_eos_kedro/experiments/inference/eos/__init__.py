"""The posterior over the EOS and the physical parameters of a bounce.

`prior` and `clock_error` define the distribution of waveform shapes, and `likelihood` marginalises
over it. `classifier` calibrates the posterior on held-out waveforms, and `estimates` its intervals.
"""
