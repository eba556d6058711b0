"""MirrorSAM (AAAI 2026)."""
