import json
import subprocess
import sys

import pytest

from tests.support.data import ROOT, needs_prompts


@pytest.mark.long
@needs_prompts
def test_both_kinds_of_replica_scale_onto_a_second_node_and_back_and_no_call_changes():
    command = [sys.executable, "-m", "loadtest.two_nodes"]
    story = json.loads(subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout)
    counts = [(each["backbones"], each["deciders"], each["nodes"]) for each in story["replicas"]]
    assert counts[0] == (1, 1, 1)
    assert (2, 2, 2) in counts
    assert counts[-1][:2] == (1, 1)
    assert list(story["fates"]) == ["as undisturbed"]
