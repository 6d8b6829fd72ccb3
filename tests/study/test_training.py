from ringtrue.study.training.train import _sources_to_tell_apart
from tests.support.study import clip


def test_no_genuine_source_is_a_single_voice():
    clips = [clip(f"a{n}", False, f"reader {n}", "books") for n in range(5)] + [
        clip("b", False, "ann", "prompts"),
        clip("c", False, "bob", "studio"),
        clip("d", False, None, "crowd"),
        clip("e", True, "ann", "cloner"),
    ]
    names = [name for _, name in _sources_to_tell_apart(clips)]
    assert names == ["books"] * 5 + ["few voices"] * 2 + ["crowd", "cloner"]
