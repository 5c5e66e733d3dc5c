"""Cleaning, resampling, comparing and saving surfaces."""
