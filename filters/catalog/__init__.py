"""The filters, by topic. Those of a topic stand in its `*_filters.py`, and share its other modules."""
