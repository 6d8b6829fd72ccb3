"""How the models that ship with ringtrue are made. None of this is installed."""
