"""The general relativistic effective potential (GREP) of a spherical star."""
