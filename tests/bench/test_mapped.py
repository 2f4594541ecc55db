import numpy as np

from bench.serving.mapped import load_mapped, save_mapped

ARRAYS = {
    "table": np.arange(12, dtype=np.float32).reshape(3, 4).T,
    "marks": np.array([True, False, True]),
    "nothing": np.zeros((0, 5), np.int64),
    "word": "größe",
    "blank": "",
}


def assert_same(found):
    assert list(found) == list(ARRAYS)
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(found[name], np.asarray(array), strict=True)


def test_arrays_come_back_as_they_were_even_after_their_file_is_replaced(tmp_path):
    path = tmp_path / "arrays"
    assert load_mapped(path) is None
    save_mapped(path, ARRAYS)
    found = load_mapped(path)
    save_mapped(path, {"table": np.ones(2)})
    assert_same(found)
    assert load_mapped(path, ["word"]) is None


def test_no_damaged_byte_gives_other_arrays(tmp_path):
    save_mapped(tmp_path / "sound", ARRAYS)
    sound, refused = (tmp_path / "sound").read_bytes(), 0
    for place in range(len(sound)):
        damaged = tmp_path / "damaged"
        damaged.unlink(missing_ok=True)
        damaged.write_bytes(sound[:place] + bytes([sound[place] ^ 0x11]) + sound[place + 1 :])
        if (found := load_mapped(damaged)) is None:
            refused += 1
        else:
            assert_same(found)
    assert refused > ARRAYS["table"].nbytes
