"""Paths, atomic writes and hashing."""
