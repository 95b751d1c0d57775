"""Plumbing that knows nothing of networks: errors, limits, files, seeds and settings."""
