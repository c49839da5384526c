"""Fits made elsewhere: bare ones, statsmodels' results, a user's fitter's, and R's."""
