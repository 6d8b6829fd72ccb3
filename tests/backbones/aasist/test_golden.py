"""Both forms against the logits of the authors' own network."""

import csv
from itertools import groupby

import pytest
import soundfile

from ringtrue.backbones.protocol import Request
from tests.support.data import AUDIO, needs_corpus

pytestmark = needs_corpus

TOLERANCE = 1e-4


def golden(name):
    with (AUDIO / "golden" / f"{name}.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert rows
    return rows


def prefix_of(row):
    return soundfile.read(AUDIO / row["path"], frames=int(row["samples"]), dtype="float32")[0]


def assert_matches(logits, row):
    expected = [float(row["spoof_logit"]), float(row["bonafide_logit"])]
    assert logits.tolist() == pytest.approx(expected, abs=TOLERANCE), row


@pytest.mark.parametrize("name", ["aasist", "aasist-l"])
def test_streaming_gives_every_golden_row(streaming, name):
    for _, steps in groupby(golden(name), key=lambda row: row["path"]):
        features = ()
        for row in steps:
            [(logits, new)] = streaming(name).run([Request(prefix_of(row), features)])
            assert_matches(logits, row)
            features += (new,)


@pytest.mark.parametrize("name", ["aasist", "aasist-l"])
def test_the_plain_form_gives_a_spread_of_golden_rows(plain, name):
    for row in golden(name)[::10]:
        assert_matches(plain(name).logits([prefix_of(row)])[0], row)


@pytest.mark.long
@pytest.mark.timeout(900)
@pytest.mark.parametrize("name", ["aasist", "aasist-l"])
def test_the_plain_form_gives_every_golden_row(plain, name):
    for row in golden(name):
        assert_matches(plain(name).logits([prefix_of(row)])[0], row)


@pytest.mark.parametrize("name", ["aasist", "aasist-l"])
def test_the_score_is_the_spoof_logit_minus_the_bona_fide_logit(streaming, name):
    row = golden(name)[0]
    [scored] = streaming(name).score([Request(prefix_of(row))])
    expected = float(row["spoof_logit"]) - float(row["bonafide_logit"])
    assert scored.score == pytest.approx(expected, abs=2 * TOLERANCE)
