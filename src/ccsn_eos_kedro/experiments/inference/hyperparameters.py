"""The empirically tuned constants of the analysis, each with its reason.

They were tuned on the synthetic catalogue and on the design cases of ``benchmarks/real_noise.py``.
Run that benchmark after you change one. ``docs/inference-method.md`` says where each is used. The
priors of the hypotheses are in ``model_selection/priors.yaml``.
"""

# The prior on a bounce's shape

#: Shrinkage of each Gaussian's mean from its waveform towards the neighbours' mean. Keeps the
#: peculiarities of one simulation from being attributed to its EOS.
MEAN_SHRINKAGE = 0.25
#: A covariance from a few neighbours has low rank. It is inflated by the first fraction along the
#: whole catalogue's covariance, and by the second isotropically.
COVARIANCE_INFLATION = (0.03, 0.001)
#: Error of the mean and the slope in the window, relative to the SNR. Whitening spreads low
#: frequencies far in time, so both depend on where a record was truncated.
TREND_ERROR = 0.05
#: Phase error of a detector's calibration, which is 3°.
PHASE_ERROR_RAD = 0.05
#: A clock error may drift by its own size in the first time, and come with an echo of that relative
#: size at the second. Without these, the 90% sets undercover for a chirp or an echo in simulations.
CLOCK_DRIFT_MS, ECHO_DELAY_MS = 5, 0.5
#: Maximum relative step of the grid of clock factors. Each Gaussian's linear approximation of the
#: phase change then holds to the end of the window.
MAX_CLOCK_STEP = 0.04
#: Bounds of the calibration temperature, which would tend to 0 if every held-out waveform were
#: classified correctly.
TEMPERATURE_BOUNDS = (1 / 1.5, 1000)

# The models of a short burst

#: Span of the transition from bounce to convection. After it, simulations of one EOS disagree.
CONVECTION_ONSET_MS = (3, 8)
#: Fraction of a bounce's and of a glitch's power that is stochastic, since no template is exact.
BOUNCE_MISMATCH, GLITCH_MISMATCH = 0.003, 0.01
#: Minimum fraction of a real signal's power after the bounce, even if the records end sooner.
MIN_LATE_POWER_FRACTION = 0.02
#: Number of principal axes of each Gaussian, for both bounces and convection. If one had fewer, the
#: other would be favoured at high SNR only because it describes low-amplitude detail better.
BANK_RANK = 40
#: Standard deviations in time of the amplitude envelopes of convective bursts.
CONVECTION_DURATIONS_MS = (2, 4, 12)
#: A bounce is a supernova's first emission. For this long before its window, each sample holds at
#: most this fraction of the signal's power.
PRE_BOUNCE_MS, MAX_PRE_BOUNCE_POWER = 20, 1e-3
#: Minimum power of a spike, relative to any span of equal length in the burst that follows it.
MIN_SPIKE_POWER_RATIO = 0.04
#: The search extends this far beyond the on-source span, to detect an incorrect alert time.
SEARCH_PADDING_MS = 30
#: Timing uncertainty of a broad spike. A spike this near the span counts as on-source.
TIMING_MARGIN_MS = 1
#: The EOS likelihood uses the arrival times whose log Bayes factor is within this of the maximum.
#: Less likely times would let a misaligned cycle of the ringdown determine the EOS.
MAX_ARRIVAL_LN_B_DROP = 3

# The coherent sum

#: The log posterior of the position is divided by 1 + this × SNR², because at high SNR the errors
#: of the sky grid and of the template exceed the noise.
SKY_TEMPERING = 1e-3
#: The template includes the data where their smoothed power exceeds this multiple of the noise's.
WIENER_THRESHOLD = 2
#: Maximum equalisation gain relative to the in-band median. Limits noise amplification where the
#: network PSD is high.
MAX_EQUALISATION_GAIN = 2
#: A fit is reused for another PSD if a signal whitened by each has at least this overlap.
MIN_PSD_OVERLAP = 0.98

# The excess-power search. The ranges of its priors are in search/excess_power/priors.py.

#: Fraction of a signal's power in each detector that is incoherent, to allow for calibration error.
INCOHERENT_FRACTION = 0.01

# The veto on each detector's residual

#: Probability that noise alone leaves a residual that fails the test.
RESIDUAL_P_VALUE = 1e-6
#: Allowed residual, relative to the detector's SNR. It is three times the residual of calibration
#: errors of 5% and 3°.
RESIDUAL_SNR_FRACTION = 0.25
#: Maximum post-bounce power in a detector, relative to that predicted from the others.
MAX_CONVECTION_RATIO = 2

# The distance prior

#: The standard error of the logarithm of a simulated amplitude. Other treatments of electron
#: capture move D·Δh by 11 to 36% (Richers et al. 2017, arXiv:1701.02752).
AMPLITUDE_ERROR = 0.3
