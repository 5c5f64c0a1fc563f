"""Strain conditioning: data quality, prewhitening, filters, PSD estimation and whitening."""
