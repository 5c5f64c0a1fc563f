"""Strain is D·h in cm: the dimensionless strain h times the distance D."""

from scipy.constants import parsec

CM_PER_KPC = 1e5 * parsec
#: Bounce signals are 1 to 1000 cm. Omitting the distance, or applying it twice, is a factor of
#: 1e22.
PLAUSIBLE_STRAIN_CM = (1e-6, 1e6)
