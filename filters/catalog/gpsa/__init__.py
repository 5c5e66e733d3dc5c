"""Generalised Procrustes surface analysis."""
