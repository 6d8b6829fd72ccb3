"""A study's results as a page, plots, CSV and JSON. Needs the `report` extra."""
