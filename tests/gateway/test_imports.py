import os
import subprocess
import sys

from tests.support.commands import RINGTRUE


def test_a_running_gateway_has_loaded_neither_the_engine_nor_its_libraries(redis_url):
    command = [RINGTRUE, "gateway", "--port", "0", "--redis", redis_url]
    env = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}  # it prints each import as it happens
    loaded = set()
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=env
    ) as gateway:
        for line in gateway.stdout:
            loaded.add(line.rpartition("|")[2].strip())
            if line.startswith("ready"):
                gateway.terminate()
    assert gateway.returncode == 0
    assert "ringtrue_services.gateway.server" in loaded
    assert not loaded & {"av", "numpy", "onnxruntime", "ray", "scipy", "torch"}


DOWNSAMPLING = """
import sys
from ringtrue_services.gateway.publisher import _Downsampler

downsampler = _Downsampler(96_000)
before = set(sys.modules)
downsampler.convert(bytes(range(200)) * 100, is_last=True)
sys.exit(" ".join(set(sys.modules) - before) or None)
"""


def test_a_call_above_48_khz_leaves_no_import_to_the_event_loop():
    """A downsampler is made in a thread, but converts where it would hold every call up."""
    subprocess.run([sys.executable, "-c", DOWNSAMPLING], check=True)
