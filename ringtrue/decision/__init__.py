"""From scores to verdicts: calibration, the stopping rule and the call's state machine."""
