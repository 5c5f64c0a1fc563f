"""A study: a directory of mutually consistent results, with their lineage."""
