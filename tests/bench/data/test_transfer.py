import random

import pytest
from PIL import Image

from bench.data.fetch import images
from bench.data.fetch.images import Outcome, fetch_images, image_file
from bench.data.fetch.transfer import Downloader, Gone, Patience, TooLarge, Unreachable

BODY = random.Random(0).randbytes(4000)


@pytest.fixture
def downloader():
    with Downloader() as downloader:
        yield downloader


def is_body(path):
    return path.read_bytes() == BODY


@pytest.mark.parametrize("faults", [["truncate"], [429, 500, 503], ["truncate", "no ranges"], ["no length"]])
def test_downloads_outlast_passing_faults(server, downloader, tmp_path, faults):
    server.files, server.faults = {"/a": BODY, "/b": BODY}, {"/a": list(faults), "/b": list(faults)}
    downloader.save(f"{server.url}/a", tmp_path / "a", 5000, is_body)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [BODY] == [downloader.read(f"{server.url}/b", 5000)]


def test_a_stalled_download_goes_on_from_where_it_stopped_in_a_later_run(server, downloader, tmp_path):
    server.files, server.faults = {"/a": BODY}, {"/a": ["stall"]}
    with Downloader(Patience(attempts=1, stall_seconds=0.5)) as hasty, pytest.raises(Unreachable):
        hasty.save(f"{server.url}/a", tmp_path / "a", 5000, is_body)
    assert not (tmp_path / "a").exists()
    downloader.save(f"{server.url}/a", tmp_path / "a", 5000, is_body)
    assert is_body(tmp_path / "a") and server.starts == [0, 2000]


@pytest.mark.parametrize("left_over", [BODY, b"of another file", BODY + b"longer"], ids=["whole", "wrong", "long"])
def test_any_left_over_part_ends_in_the_right_file(server, downloader, write, tmp_path, left_over):
    server.files = {"/a": BODY}
    write(".a.part", left_over)
    downloader.save(f"{server.url}/a", tmp_path / "a", 5000, is_body)
    assert is_body(tmp_path / "a")


def test_retries_are_bounded_and_heed_the_server(server, downloader, waits):
    server.faults = {"/busy": [429] * 9}
    with pytest.raises(Unreachable, match="429"):
        downloader.read(f"{server.url}/busy", 10)
    with pytest.raises(Gone, match="404"):
        downloader.read(f"{server.url}/none", 10)
    assert server.asked == {"/busy": 4, "/none": 1} and waits == [7, 7, 7]


@pytest.mark.parametrize("fault", [None, "no length"])
def test_the_size_limit_holds_whether_or_not_a_length_is_declared(server, downloader, tmp_path, fault):
    server.files, server.faults = {"/a": BODY}, {"/a": [fault, fault]}
    with pytest.raises(TooLarge):
        downloader.read(f"{server.url}/a", 3999)
    with pytest.raises(TooLarge):
        downloader.save(f"{server.url}/a", tmp_path / "a", 3999, is_body)
    assert not list(tmp_path.iterdir())


def test_an_image_may_not_trickle_in_for_ever(server):
    server.files = {"/a": BODY}
    with Downloader(Patience(image_seconds=-1)) as hasty, pytest.raises(Unreachable, match="too slow"):
        hasty.read(f"{server.url}/a", 5000)


def test_each_image_gets_its_outcome_and_only_the_unreachable_are_asked_again(
    server, downloader, picture, tmp_path, monkeypatch
):
    monkeypatch.setattr(images, "MAX_IMAGE_BYTES", 20_000)
    cases = {
        "/large.png": (picture(size=(1000, 500)), Outcome.STORED),
        "/flaky.png": (picture(), Outcome.STORED),
        "/pixel.gif": (picture(size=(1, 1), format="GIF"), Outcome.PLACEHOLDER),
        "/no-img-sm.gif": (picture(), Outcome.PLACEHOLDER),
        "/page.jpg": (b"<html>", Outcome.BROKEN),
        "/cut.png": (picture()[:60], Outcome.BROKEN),
        "/huge.bmp": (picture(size=(100, 100), format="BMP"), Outcome.TOO_LARGE),
        "/gone.png": (b"", Outcome.DEAD),
        "/down.png": (picture(), Outcome.UNREACHABLE),
    }
    server.files = {path: content for path, (content, _) in cases.items()}
    server.faults = {"/flaky.png": ["truncate", 429], "/gone.png": [404] * 2, "/down.png": [500] * 4}
    expected = {server.url + path: outcome for path, (_, outcome) in cases.items()}
    assert fetch_images(expected, tmp_path, downloader) == expected
    with Image.open(tmp_path / image_file(f"{server.url}/large.png")) as stored:
        assert stored.size == (512, 256)

    server.asked.clear()
    assert fetch_images(expected, tmp_path, downloader) == expected | {f"{server.url}/down.png": Outcome.STORED}
    assert server.asked == {"/down.png": 1}
    fetch_images(expected, tmp_path, downloader, retry_failed=True)
    assert server.asked["/gone.png"] == 1 and "/large.png" not in server.asked


def test_a_host_that_is_down_is_not_asked_for_every_image(server, downloader, tmp_path, monkeypatch):
    monkeypatch.setattr(images, "GIVE_UP_AFTER", 5)
    server.faults = {f"/{n}": [503] * 4 for n in range(1000)}
    outcomes = fetch_images([server.url + path for path in server.faults], tmp_path, downloader, workers=2)
    assert list(outcomes.values()) == [Outcome.UNREACHABLE] * 1000
    assert len(server.asked) < 300
