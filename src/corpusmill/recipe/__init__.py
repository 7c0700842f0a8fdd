"""Load, extend, override and check recipes."""
