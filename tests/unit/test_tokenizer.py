import string
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers.data.tokenizer import UNKNOWN, Tokenizer, pad, tokenize


def test_matches_keras_on_ascii(keras, data):
    rng = np.random.default_rng(0)
    alphabet = list(string.printable + "  aB\x1c\x7f")
    texts = [*data.texts, *("".join(rng.choice(alphabet, rng.integers(0, 30))) for _ in range(2000))]
    layer = keras.layers.TextVectorization(max_tokens=1000)
    layer.adapt(texts)
    tokenizer = Tokenizer.fit(texts)
    assert len(tokenizer.vocabulary) == 1000
    assert list(tokenizer.vocabulary) == layer.get_vocabulary()
    np.testing.assert_array_equal(pad(tokenizer.encode(texts)), layer(texts))


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("What’s “Up”, don´t", ["whats", "up", "dont"]),
        ("¿ÉCOLE Über?", ["école", "über"]),
        (unicodedata.normalize("NFD", "café"), ["café"]),
        ("play\u00a0jazz—now", ["play", "jazz", "now"]),
        ("東京の天気、ＯＫ？", ["東", "京", "の", "天", "気", "ok"]),
        ("กินข้าว", ["กิ", "น", "ข้", "า", "ว"]),
        ("मौसम कैसा है।", ["मौसम", "कैसा", "है"]),
        ("pizza🍕", ["pizza", "🍕"]),
        (" ?! ", []),
    ],
)
def test_other_scripts(text, tokens):
    assert tokenize(text) == tokens


@given(st.text())
def test_no_text_encodes_to_padding(text):
    (ids,) = Tokenizer.fit(["a b"]).encode([text])
    assert len(ids) == len(tokenize(text))
    assert (ids >= UNKNOWN).all()
