"""Hydra's configs and overrides become checked, typed settings. Nothing here loads torch."""
