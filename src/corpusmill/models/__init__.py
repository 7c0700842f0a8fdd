"""Models that steps load."""
