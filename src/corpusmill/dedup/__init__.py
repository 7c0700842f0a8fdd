"""Steps that find copies across the whole corpus."""
