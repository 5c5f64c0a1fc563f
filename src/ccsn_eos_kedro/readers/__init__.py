"""Readers of catalogues, strain and other input files, with one module for each layout."""
