"""Gathers, synthesises and splits the speech behind the `telephone` backbone."""
