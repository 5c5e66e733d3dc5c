"""Building and using shape models."""
