"""The paths that feed a GPU, with the processor in its place."""

import numpy as np
import pytest

from cirp import CirpError, Encoder, Source, inference


@pytest.fixture
def encoder():
    return Encoder(Source("clip", "tiny"))


def use_loaders(monkeypatch):
    monkeypatch.setattr(inference, "_loader_processes", lambda *_: 2)


@pytest.mark.filterwarnings("ignore:.*pin_memory")
def test_loaders_give_the_same_vectors_in_the_same_places(encoder, catalogue, damaged, monkeypatch):
    files = [damaged] * inference.BATCH_SIZES["image"] + catalogue[1][:5] + [damaged] + catalogue[1][5:]
    expected = encoder.encode("image", files)
    use_loaders(monkeypatch)
    np.testing.assert_allclose(encoder.encode("image", files), expected, atol=1e-6)
    assert expected.any(axis=1).tolist() == [file != damaged for file in files]


@pytest.mark.filterwarnings("ignore:.*pin_memory")
def test_a_loaders_error_comes_without_its_traceback(encoder, catalogue, monkeypatch):
    use_loaders(monkeypatch)
    with pytest.raises(CirpError) as caught:
        encoder.encode("image", [*catalogue[1], "absent.png"])
    assert "Traceback" not in str(caught.value)


def test_a_gpus_batches_hold_each_title_once_within_both_limits():
    titles = ["x" * length for length in np.random.default_rng(0).choice([0, 20, 400, 1000], 3000)]
    batches = list(inference._longest_first(titles, 512))
    assert sorted(place for batch in batches for place in batch) == list(range(3000))
    assert max(map(len, batches)) == 512
    padded = [len(batch) * max(len(titles[place]) for place in batch) for batch in batches]
    assert max(padded) <= inference.GPU_BATCH_CHARACTERS
