"""Fits the `telephone` backbone's head."""
