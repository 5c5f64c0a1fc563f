"""Noise curves, signal-to-noise ratio, injection and whitening."""
