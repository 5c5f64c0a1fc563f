# The priors of model selection. docs/inference-method.md says where each is used.
# A probability is for one alert. The values were set on the design cases of
# benchmarks/real_noise.py, so run that benchmark after you change one.

# Sources

# A supernova whose SNR reaches min_snr. Most Galactic ones are weaker in today's detectors.
supernova: 0.1
# The fraction of those that have a rotating bounce. Few stars rotate fast, but they are loud.
rotating_fraction: 0.1
# The fraction of bounces that are up to 1.5 s outside the span, because the alert's time is wrong.
mistimed_fraction: 0.01
# The fraction of bounces that are unlike any in the catalogue, and so may resemble convection. Most
# are of the fastest rotators.
unmodelled_fraction: 0.05
# The fraction of bounces whose later emission is louder than they are, and of convective bursts
# whose later emission has under half their SNR. Accretion lasts hundreds of ms in every simulation.
snr_ratio_outlier_fraction: 0.01
# A merger. It is far above the astrophysical rate, so that the answer is safe for any alert time.
merger: 0.003
# The prior on any signal's SNR falls as 1 / SNR² from this value, below which none is detectable.
min_snr: 8
# A detector with a higher SNR is attenuated to this. Errors of the models and of the calibration
# are a few per cent of the amplitude, and would otherwise outweigh every prior.
max_snr: 80

# Instrument states, for each detector

# LIGO has about one glitch a minute and Virgo more, and an alert covers 2 to 4 s.
glitch: 0.05
# A weaker glitch is part of ordinary noise, and so does not stand in the way of "no signal".
min_glitch_snr: 10
# The fraction of short glitches that have no fixed phase, and so resemble convection.
irregular_glitch_fraction: 0.1
# A transient that has a supernova's shape. This limits the odds that one detector can give.
supernova_like_glitch: 0.0001
# A rise of the noise level that the conditioning left, at the edge of a step for example.
level_change: 0.03
# Each fault that makes a signal incoherent: the opposite sign convention, a clock that is wrong by
# up to 30 ms, a glitch that overlaps the signal, or a wrong position.
fault: 0.01

# The alert

# A distance that is mistyped, or that belongs to another star.
wrong_distance: 0.01
