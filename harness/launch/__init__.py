"""Loads a program of any target, and launches its kernels on NumPy arrays."""
