"""Factors that convert cgs and solar units to G = c = 1, with lengths in km."""

from scipy.constants import G, c

#: The IAU's nominal GM of the Sun, over c².
MSUN = 1.3271244e20 / c**2 / 1e3
KM_S = 1e3 / c
ERG_G = 1e-4 / c**2
G_CM3 = 1e9 * G / c**2
ERG_CM3 = DYN_CM2 = G_CM3 * ERG_G
ERG_CM2_S = ERG_CM3 * 1e-2 / c
