"""Saved curves become statistics, figures and tables. Nothing here loads torch."""
