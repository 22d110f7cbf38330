import random

import numpy as np
import pytest

from streamproc.engine import names as module
from streamproc.engine.names import UNKNOWN, Names


@pytest.mark.parametrize("tag_bits", [0, 5, 31])
@pytest.mark.parametrize("seed", range(4))
def test_names_agree_with_a_dict_however_often_hashes_clash(monkeypatch, tag_bits, seed):
    monkeypatch.setattr(module, "_TAG_BITS", tag_bits)
    rng, names, expected = random.Random(seed), Names(), {}
    everyone = ["", "\0", "0", *(f"u{number}" for number in range(300))]
    for _ in range(150):
        some = rng.sample(everyone, rng.choice([0, 1, 5, 80]))
        if rng.random() < 0.6:
            for text, number in zip(some, names.number(np.array(some, object)).tolist(), strict=True):
                assert expected.setdefault(text, number) == number
        else:
            names.forget(np.array([expected.pop(text) for text in some if text in expected], np.int64))
        found = names.find(np.array(everyone, object))
        assert found.tolist() == [expected.get(text, UNKNOWN) for text in everyone]
        assert names.in_use().tolist() == sorted(expected.values())
        assert len(names) == len(expected)
