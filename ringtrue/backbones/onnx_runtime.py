"""Where the telephone backbone finds `open_session`."""

from ringtrue.onnx_runtime import open_session

__all__ = ["open_session"]
