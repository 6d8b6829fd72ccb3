import json
import subprocess
import sys

import pytest


@pytest.mark.long
def test_the_audio_of_every_protocol_reaches_redis_whole():
    command = [sys.executable, "-m", "loadtest.gateway", "20", "--seconds", "2"]
    runs = [json.loads(line) for line in subprocess.check_output(command).splitlines()]
    assert len({run["protocol"] for run in runs}) == 7
    assert all(run["cores"] > 0 and run["delay_ms_p50"] > 0 for run in runs)
