from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from methods.cache import Cache
from methods.lexical import Frequencies, term_counts, words

TITLES = np.array(
    ["green tea tea bags", "Green coffee", "black tea, loose", "a mug", "thé vert, Größe 2"], dtype=object
)


def test_tfidf_gives_scikit_learns_similarities():
    ours = Frequencies.of(term_counts(TITLES)).weigh(term_counts(TITLES))
    stock = TfidfVectorizer(sublinear_tf=True).fit_transform(TITLES)
    assert (ours @ ours.T).toarray() == pytest.approx((stock @ stock.T).toarray(), abs=1e-6)


@pytest.mark.parametrize("corpus", [TITLES, TITLES[:0]])
def test_words_that_the_corpus_lacks_still_count(corpus):
    new = Frequencies.of(term_counts(corpus)).weigh(term_counts(np.array(["xk200 cable", "xk200 stand"])))
    assert (new @ new.T)[0, 1] == pytest.approx(0.5)


@pytest.mark.parametrize(
    "titles",
    [
        ["有机绿茶礼盒", "龙井红茶", "无线鼠标"],
        ["ステンレスマグカップ", "陶器のカップ", "ワイヤレスイヤホン"],
        ["ชาเขียวญี่ปุ่น", "เค้กชาเขียว", "รองเท้าวิ่ง"],
    ],
)
def test_titles_without_spaces_are_alike_where_they_share_a_word(titles):
    counts = term_counts(np.array(titles))
    vectors = Frequencies.of(counts).weigh(counts)
    _, related, unrelated = (vectors @ vectors.T).toarray()[0]
    assert related > unrelated + 0.02


def test_words_beside_ideographs_stay_whole():
    assert sorted(words("usb充电器 20w")) == sorted(["usb", "20w", "充", "电", "器", "充电", "电器"])


def test_the_content_cache_computes_each_key_once_and_survives_a_truncated_shard(tmp_path):
    computed = []

    def rows(keys):
        def compute(places):
            computed.extend(keys[place] for place in places)
            return np.array([[ord(keys[place])] for place in places])

        return Cache(tmp_path).rows("letters", keys, compute).ravel().tolist()

    assert rows(list("aba")) == [97, 98, 97]
    assert rows(list("cab")) == [99, 97, 98]
    assert sorted(computed) == list("abc")
    for shard in tmp_path.rglob("*.npz"):
        shard.write_bytes(shard.read_bytes()[:-30])
    assert rows(list("cb")) == [99, 98]


def test_cost_is_the_same_from_the_cache_and_counts_shared_work_once(tmp_path, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr("methods.cache.time", SimpleNamespace(perf_counter=lambda: clock[0]))

    def cost(*asked):
        cache = Cache(tmp_path)

        def rows(space, keys):
            def compute(places):
                clock[0] += {"lower": 10, "upper": 1}[space] * len(places)
                return rows("lower", [keys[place] for place in places]) if space == "upper" else places

            return cache.rows(space, keys, compute)

        with cache.stopwatch.measure("row") as costs:
            for space, keys in asked:
                rows(space, list(keys))
        return sum(costs.values())

    assert cost(("lower", "abcd")) == 40
    assert cost(("upper", "abcd")) == cost(("upper", "abcd")) == cost(("upper", "abcd"), ("lower", "abcd")) == 44
    assert cost(("upper", "ab")) == 22
