"""Scores, significance tests and the verdict."""
