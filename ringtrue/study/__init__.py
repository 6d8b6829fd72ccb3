"""Offline work on labelled recordings."""
