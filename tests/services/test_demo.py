import pytest

from tests.support.commands import json_lines
from tests.support.data import needs_prompts


@pytest.mark.long
@needs_prompts
def test_the_demo_plays_both_kinds_of_voice_to_their_close():
    closed = {line["file"]: line for line in json_lines("demo") if line["event"] == "closed"}
    assert sorted(closed) == [
        f"{kind}-{n}.wav" for kind in ("human", "synthetic") for n in (1, 2, 3)
    ]
    for name, line in closed.items():
        assert line["verdict"] != ("spoof" if name.startswith("human") else "bonafide")
    assert "spoof" in {line["verdict"] for line in closed.values()}
