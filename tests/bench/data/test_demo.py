import itertools

import numpy as np
import pytest
from PIL import Image

from bench.data.check import measure
from bench.data.demo import write_demo
from bench.data.demo.products import COLOURS, KITS
from bench.data.load import load
from bench.data.source import locate
from cirp.files import digest_path


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    return load(locate("demo", folder, folder))


@pytest.fixture(scope="module")
def bundles(demo):
    return demo.bundles.groupby("bundle")["item"].agg(list).tolist()


def pairs(bundles):
    return np.array([pair for bundle in bundles for pair in itertools.combinations(bundle, 2)]).T


def test_the_demo_is_synthetic_with_gaps_and_enough_relations(demo):
    figures = measure(demo)
    assert demo.synthetic and (figures.items, figures.bundles) == (240, 150)
    assert figures.relations > 2_500
    assert 220 < figures.coverage["title"][0] < 240 and 220 < figures.coverage["image"][0] < 240


def test_no_shopper_bought_a_whole_bundle(demo, bundles):
    histories = demo.log.groupby("user")["item"].agg(set).tolist()
    assert not any(history.issuperset(bundle) for bundle in bundles for history in histories)


def test_bundles_join_different_kinds_of_one_kit(demo, bundles):
    for bundle in bundles:
        titles = [title for title in demo.items["title"][bundle] if title]
        assert len(titles) in [sum(any(title.endswith(kind.name) for title in titles) for kind in kit) for kit in KITS]


def test_bundles_share_a_colour_that_the_pictures_show(demo, bundles):
    def colour(path):
        pixels = np.asarray(Image.open(path)).reshape(-1, 1, 3)[::5].astype(int)
        return (np.abs(pixels - list(COLOURS.values())).max(axis=2) <= 15).sum(axis=0).argmax()

    colours = np.array([colour(path) if path else np.nan for path in demo.items["image"]])
    left, right = pairs(bundles)
    assert (colours[left] == colours[right]).mean() > 2 / len(COLOURS)


def test_rows_and_ids_reveal_nothing(demo, bundles):
    left, right = pairs(bundles)
    for position in (np.arange(len(demo.items)), demo.items["item_id"].rank().to_numpy()):
        assert abs(np.corrcoef(position[left], position[right])[0, 1]) < 0.15


def test_the_seed_decides_every_byte(tmp_path):
    folders = [write_demo(tmp_path / f"{n}", items=32, bundles=9, users=20, seed=n // 2) for n in range(3)]
    first, same, other = map(digest_path, folders)
    assert first == same != other


def test_a_variant_without_images_or_a_log(tmp_path, load_named):
    dataset = load_named(write_demo(tmp_path / "tiny", items=32, bundles=9, users=0, images=False))
    assert dataset.log.empty and dataset.bundles["bundle"].nunique() == 9 and (dataset.items["image"] == "").all()


def test_the_cached_demo_is_kept_until_it_is_damaged(tmp_path):
    folder = locate("demo", tmp_path, tmp_path).folder
    digest, written = digest_path(folder), (folder / "items.csv").stat().st_mtime_ns
    assert (locate("demo", tmp_path, tmp_path).folder / "items.csv").stat().st_mtime_ns == written
    next((folder / "images").iterdir()).write_bytes(b"")
    assert digest_path(locate("demo", tmp_path, tmp_path).folder) == digest
