"""Sources: list input files and read them into rows."""
