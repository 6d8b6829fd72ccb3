"""The networks that score speech, behind one protocol."""
