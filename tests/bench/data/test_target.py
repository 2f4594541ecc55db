import errno
import os

import pytest

from bench.data import demo
from bench.data.generated import generated_folders
from bench.data.importing import Export, import_export, importer
from bench.data.source import locate
from bench.data.written import RECORD
from bench.errors import DataError
from cirp.files import digest_path

ORDERS = "order,sku,image\n" + "".join(f"{order},{item},a.png\n" for order in range(5) for item in "ab")


@pytest.fixture
def run(write, picture, tmp_path):
    write("a.png", picture())
    orders = write("orders.csv", ORDERS)
    return lambda path=orders, **options: import_export(Export(path), tmp_path / "shop", **options)


@pytest.fixture(params=["recorded", "made by release 0.1"])
def shop(request, run, tmp_path):
    """An import of an hour ago."""
    run()
    folder = tmp_path / "shop"
    if request.param != "recorded":
        (folder / RECORD).unlink()
        (folder / "later_interactions.csv").unlink()
    for path in folder.rglob("*"):
        os.utime(path, (0, path.stat().st_mtime - 3600))
    return folder


def test_an_import_is_replaced_only_on_request_and_by_a_whole_one(run, shop, write):
    before = digest_path(shop)
    with pytest.raises(DataError, match="pass --overwrite"):
        run()
    with pytest.raises(DataError, match="no purchases"):
        run(write("empty.csv", "order,sku\n"), overwrite=True)
    with pytest.raises(DataError, match=r"made or changed: 'interactions\.csv'"):
        run(shop / "interactions.csv", overwrite=True)
    assert digest_path(shop) == before
    write("shop/images/.DS_Store", "")
    run(overwrite=True, credit="Second")
    assert "Second" in (shop / "dataset.toml").read_text() and not list(shop.parent.glob(".*"))


@pytest.mark.parametrize(
    "name", ["thesis.tex", ".git/HEAD", "images/mine.png", "items.csv", "interactions.csv", "dataset.toml", "a picture"]
)
def test_a_file_that_the_user_added_or_edited_stops_the_import_before_it_reads(run, shop, name):
    path = next(shop.glob("images/*/*.jpg")) if name == "a picture" else shop / name
    path.parent.mkdir(exist_ok=True)
    with path.open("a") as file:
        file.write("# mine\n")
    with pytest.raises(DataError, match=f"made or changed.*{path.name}"):
        run(shop.parent / "not read.csv", overwrite=True)
    assert path.read_bytes().endswith(b"# mine\n")


def test_a_hand_made_dataset_is_never_replaced(run, write, tmp_path):
    for name in ("images/sofa.jpg", "items.csv", "bundles.csv", "interactions.csv", "dataset.toml"):
        write(f"shop/{name}", "credit = 'Ours'")
    before = digest_path(tmp_path / "shop")
    with pytest.raises(DataError, match=r"images/sofa\.jpg"):
        run(overwrite=True)
    assert digest_path(tmp_path / "shop") == before


def test_a_file_saved_during_the_import_is_kept(run, shop, write, monkeypatch):
    monkeypatch.setattr(importer, "write_table", lambda *_: write("shop/late.txt", "mine"))
    with pytest.raises(DataError, match=r"late\.txt"):
        run(overwrite=True)
    assert (shop / "late.txt").exists()


def test_a_full_disk_names_the_folder(run, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(importer, "write_table", full)
    monkeypatch.setattr(demo, "write_demo", full)
    with pytest.raises(DataError, match=f"{tmp_path / 'shop'}: .*No space"):
        run()
    with pytest.raises(DataError, match=f"{tmp_path / 'cache'}.*No space"):
        locate("demo", tmp_path, tmp_path / "cache")


def test_a_generated_dataset_may_be_cleared_unless_it_holds_a_file_of_the_user(write, tmp_path, monkeypatch):
    small = demo.write_demo
    monkeypatch.setattr(demo, "write_demo", lambda folder: small(folder, items=32, bundles=3, users=0, images=False))
    write("datasets/mine/items.csv", "")
    folder = locate("demo", tmp_path, tmp_path).folder
    assert generated_folders(tmp_path) == [folder]
    (folder / "notes.txt").write_text("mine")
    assert generated_folders(tmp_path) == []
    (folder / "items.csv").unlink()
    with pytest.raises(DataError, match=r"notes\.txt"):
        locate("demo", tmp_path, tmp_path)
