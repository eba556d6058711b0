"""Cameras, planes and depth."""
