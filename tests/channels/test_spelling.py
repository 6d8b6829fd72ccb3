import pickle

import pytest

from ringtrue.channels import parse_channel
from ringtrue.errors import RingtrueError


@pytest.mark.parametrize(
    ("text", "canonical"),
    [
        ("clean", "clean"),
        ("clean+clean", "clean"),
        ("g711", "mulaw"),
        ("ULAW", "mulaw"),
        ("clean+alaw", "alaw"),
        ("speex", "speex:q=4"),
        ("speex:q=0", "speex:q=0"),
        ("speex:loss=0", "speex:q=4"),
        ("speex:loss=20", "speex:q=4,loss=20%"),
        ("speex:loss=0.5%", "speex:q=4,loss=0.5%"),
        (" Speex: loss = 7 %, q=3 + g711 ", "speex:q=3,loss=7%+mulaw"),
    ],
)
def test_spellings_of_one_channel_are_equal(text, canonical):
    channel = parse_channel(text)
    assert str(channel) == canonical
    assert {channel, parse_channel(canonical), pickle.loads(pickle.dumps(channel))} == {channel}


def test_the_two_laws_are_different_channels():
    assert parse_channel("mulaw") != parse_channel("alaw")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("spex", "unknown stage 'spex'; use clean, mulaw, alaw, speex"),
        ("", "unknown stage ''"),
        ("mulaw+", "unknown stage ''"),
        ("mulaw,alaw", "joined by +"),
        ("speex:quality=4", "speex takes q= (a whole number from 0 to 10) and loss= ("),
        ("speex:4", "unknown option '4'"),
        ("speex:q", "give a whole number from 0 to 10"),
        ("speex:q=11", "q=11: give a whole number from 0 to 10"),
        ("speex:q=4.5", "q=4.5: give a whole number"),
        ("speex:q=3,q=4", "q is given twice"),
        ("speex:loss=0.2", "write 20% or 0.2%"),
        ("speex:loss=1", "write 100% or 1%"),
        ("speex:loss=101%", "from 0% to 100%"),
        ("speex:loss=-5%", "from 0% to 100%"),
        ("speex:loss=nan", "from 0% to 100%"),
        ("speex:loss=lots", "from 0% to 100%"),
        ("mulaw:loss=5%", "mulaw takes no options"),
        ("clean:q=1", "clean takes no options"),
    ],
)
def test_a_wrong_spelling_is_told_the_right_one(text, message):
    with pytest.raises(RingtrueError) as caught:
        parse_channel(text)
    assert str(caught.value).startswith(f"channel {text!r}: ")
    assert message in str(caught.value)
