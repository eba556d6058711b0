"""Runtimes for an exported model, behind one protocol."""
