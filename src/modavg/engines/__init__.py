"""Engines fit the candidates and stream their records in blocks."""
