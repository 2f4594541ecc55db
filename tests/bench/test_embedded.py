"""A second `complete` answers from the cache, but never from vectors that are out of date."""

import errno
import shutil

import pandas as pd
import pytest

import bench
from bench.cache import clear
from bench.data.demo import write_demo
from bench.data.load import load
from bench.runs.experiment import Experiment
from bench.serving.shop import Assortment, Shop
from bench.serving.training import Training

BY_LENGTH = """
    with open(os.environ["CALLS"], "a") as calls:
        calls.write("x")
    centre = context.fitted("centre", lambda: {"value": self.config.dim})["value"]
    sizes = [len(title) + int(digest[:1] or "0", 16) for title, digest in zip(items.titles, items.image_digests)]
    return Embeddings(np.column_stack([sizes, np.full(len(items), centre)]))
"""


@pytest.fixture
def asking(plugin, tmp_path, monkeypatch):
    """Completes one basket of a shop of its own. It gives the answer, and whether the method had to embed."""
    folder, calls = write_demo(tmp_path / "shop", items=40, bundles=20, users=0, images=True), tmp_path / "calls"
    monkeypatch.setenv("CALLS", str(calls))
    monkeypatch.setenv("BENCH_CACHE_DIR", str(tmp_path / "cache"))
    plugins = [plugin("lengths", BY_LENGTH)]
    seed = pd.read_csv(folder / "items.csv", dtype=str)["item_id"][0]

    def ask(**options):
        calls.write_text("")
        return bench.complete(folder, "lengths", [seed], k=40, plugins=plugins, **options), bool(calls.read_text())

    return ask


def test_the_catalogue_is_embedded_again_after_each_kind_of_change_and_only_then(asking, tmp_path):
    first, embedded = asking()
    again, embedded_again = asking()
    assert embedded and not embedded_again and again.equals(first)
    in_stock, embedded = asking(in_stock=first["item_id"][3:5])
    assert not embedded and in_stock["item_id"].tolist() == first["item_id"][3:5].tolist()

    items, code = tmp_path / "shop" / "items.csv", tmp_path / "plugin_lengths.py"
    table, models = pd.read_csv(items, dtype=str), tmp_path / "cache" / "models"
    images = [items.parent / name for name in table["image"].dropna()]
    changes = {
        "titles": lambda: table.assign(title=table["title"] + " XL").to_csv(items, index=False),
        "an image": lambda: shutil.copyfile(images[1], images[0]),
        "the code": lambda: code.write_text(code.read_text().replace("len(title)", "2 * len(title)")),
        "the fitted model": lambda: [file.unlink() for file in models.glob("*/centre.npz")],
        "a damaged file": lambda: [
            file.write_bytes(file.read_bytes()[:-99]) for file in models.glob("*/embedded.arrow")
        ],
        "a cleared cache": lambda: clear(method="lengths"),
    }
    for name, change in changes.items():
        change()
        (fresh, embedded), (stored, embedded_again) = asking(), asking()
        assert embedded and not embedded_again and stored.equals(fresh), name
    assert not fresh.equals(first)
    assert asking(rerun=True)[1]
    assert asking(overrides={"lengths": {"dim": 3}})[1]
    assert len(list(models.glob("*/embedded.arrow"))) == 1
    assert asking(overrides={"lengths": {"dim": 3}}, seed=1)[1]


def test_orders_that_change_during_the_work_or_after_it_are_used_next_time(shop, tmp_path, monkeypatch):
    folder = shutil.copytree(shop, tmp_path / "shop")
    orders, assortment = folder / "interactions.csv", Assortment(Training.ALL_ORDERS)
    lines, experiment = pd.read_csv(orders, dtype=str), Experiment.warm("cooccurrence", folder)

    def load_and_then_edit(source):
        dataset = load(source)
        lines[:500].to_csv(orders, index=False)
        return dataset

    with monkeypatch.context() as patch:
        patch.setattr("bench.runs.task.load", load_and_then_edit)
        assert len(Shop.open(experiment, print, assortment).training_log) > 500
    assert Shop.stored(experiment, assortment) is None
    Shop.open(Experiment.warm("cooccurrence", folder), print, assortment)
    assert len(Shop.stored(experiment, assortment).training_log) <= 500
    assert Shop.stored(experiment, Assortment(Training.WITH_BUNDLES)) is None
    lines.to_csv(orders, index=False)
    assert Shop.stored(experiment, assortment) is None


def test_a_full_cache_does_not_cost_the_answer(shop, monkeypatch, capsys):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("bench.serving.embedded.save_mapped", no_room)
    assert len(Shop.open(Experiment.warm("random", shop, seed=77), print, Assortment(Training.AS_TESTED)).candidates)
    assert "could not keep the vectors (No space" in capsys.readouterr().err


def test_a_second_stage_is_never_lost_to_the_cache(plugin, shop):
    experiment = Experiment.warm(
        "two", shop, plugins=[plugin("two", "return Embeddings(np.ones((len(items), 2)), reorder=np.add)")]
    )
    for _ in range(2):
        assert Shop.open(experiment, print, Assortment(Training.AS_TESTED)).embeddings.reorder


@pytest.mark.parametrize(("method", "complements"), [("blend", True), ("rules", False)])
def test_a_few_baskets_get_what_many_do_without_a_worker(shop, monkeypatch, method, complements):
    options = {"profile": "smoke", "complements": complements}
    many = bench.complete(shop, method, every_item=True, **options)
    seeds = many["bundle_id"].unique()[:3]
    monkeypatch.delattr(Experiment, "do")
    few = bench.complete(shop, method, bundles={seed: [seed] for seed in seeds}, **options)
    expected = many[many["bundle_id"].isin(seeds)].reset_index(drop=True)
    pd.testing.assert_frame_equal(few, expected, rtol=1e-4)
