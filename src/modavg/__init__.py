"""Model averaging with intervals that hold their level."""
