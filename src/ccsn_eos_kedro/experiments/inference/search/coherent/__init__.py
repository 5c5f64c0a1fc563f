"""The coherent sum of a network's detectors, which later stages treat as a single detector.

`template` extracts the signal from the loudest detector, `geometry` infers its position and
polarisation, and `summation` combines the detectors.
"""
