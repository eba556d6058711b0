"""Finds mirrors in camera streams."""
