"""Opens ONNX Runtime sessions, on one thread and without telemetry."""

import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from ringtrue.environment import NO_ONNX_TELEMETRY, temporary_variables
from ringtrue.errors import RingtrueError

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_FATAL_ONLY = 4

_opening = threading.Lock()


def has_cuda() -> bool:
    with _opening, temporary_variables(NO_ONNX_TELEMETRY):
        import onnxruntime

        return _CUDA in onnxruntime.get_available_providers()


def open_session(
    path: Path | str, weights: Mapping[str, NDArray[Any]] | None = None, *, gpu: int | None = None
) -> Any:
    """`weights` stand in for those of the graph's external data that bear their names."""
    with _opening, temporary_variables(NO_ONNX_TELEMETRY):
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        if weights:
            values = list(map(onnxruntime.OrtValue.ortvalue_from_numpy, weights.values()))
            options.add_external_initializers(list(weights), values)
        if gpu is None:
            return onnxruntime.InferenceSession(str(path), options, providers=[_CPU])
        # TF32, the default, is too coarse for scores that must match a calibration's.
        cuda = (_CUDA, {"device_id": gpu, "use_tf32": 0})
        session = onnxruntime.InferenceSession(str(path), options, providers=[cuda, _CPU])
    # Left to itself, ONNX Runtime moves to the CPU when CUDA fails, now or in a later run.
    if _CUDA not in session.get_providers():
        raise RingtrueError(
            f"ONNX Runtime cannot start on cuda:{gpu}. Choose the device 'cpu', or install the "
            "driver and the versions of CUDA and cuDNN that onnxruntime-gpu was built for."
        )
    session.disable_fallback()
    return session


def quiet_run_options() -> Any:
    """Return options under which an open session does not also print each error that it raises."""
    import onnxruntime

    options = onnxruntime.RunOptions()
    options.log_severity_level = _FATAL_ONLY
    return options
