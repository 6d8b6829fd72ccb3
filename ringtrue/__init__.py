"""Synthetic-voice detection for live calls: the engine, the wire format and the client."""

import os

# ONNX Runtime reports usage to its makers unless this is set before anything loads it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
