"""The configuration loader and the parameter schema."""
