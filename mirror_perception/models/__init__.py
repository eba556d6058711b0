"""PyTorch modules and their losses."""
