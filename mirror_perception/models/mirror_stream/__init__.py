"""The default, real-time model."""
