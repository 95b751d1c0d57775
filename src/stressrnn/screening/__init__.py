"""Measured changes in, the mechanisms that could explain them out."""
