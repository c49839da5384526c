"""The true coverage of the intervals: exact for two models, bounded and simulated for many."""
