"""Files to data frames, and results to files."""
