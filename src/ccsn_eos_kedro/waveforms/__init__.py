"""Catalogues of bounce waveforms, the quantities measured on them, and their features."""
