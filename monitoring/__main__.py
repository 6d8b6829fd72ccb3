"""`python -m monitoring`."""

from monitoring.outputs import outputs

for path, text in outputs().items():
    path.write_text(text, "utf-8")
