"""Centerlines, and the anatomy of the aorta."""
