"""Kernels that steps share."""
