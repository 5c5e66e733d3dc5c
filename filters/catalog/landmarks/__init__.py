"""Landmarks on surfaces."""
