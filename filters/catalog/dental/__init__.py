"""Dental arches, and how they change."""
