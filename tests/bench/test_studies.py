import re

import pytest

import bench


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    out = tmp_path_factory.mktemp("studies")
    return out, {study.name: study for study in bench.study("all", "demo", profile="smoke", out=out)}


def test_every_study_reaches_the_page_with_its_pictures(finished):
    out, studies = finished
    page = (out / "demo.studies.md").read_text()
    assert page.count("\n## ") == len(studies) == 6
    pictures = re.findall(r"!\[.*?\]\((.+?)\)", page)
    assert {picture[-3:] for picture in pictures} == {"png", "jpg"}
    assert all((out / picture).is_file() for picture in pictures)
    assert bench.leaderboard(out, check=True) == []


def test_the_ablations_ends_are_the_leaderboards_rows(finished, tmp_path):
    scores = bench.run("clip,clip-ft,cirp", "demo", settings="warm", profile="smoke", out=tmp_path)["recall@20"]
    rows = {row["model"]: row["R@20"] for row in finished[1]["ablation"].rows}
    assert [rows["frozen"], rows["-ITC&CIC"], rows["CIRP"]] == pytest.approx(scores.tolist(), abs=1e-3)


def test_pruning_keeps_about_the_promised_share_of_pairs(finished):
    whole, *pruned = finished[1]["pruning"].rows
    assert [row["training pairs"] / whole["training pairs"] for row in pruned] == pytest.approx(
        [1 - row["ratio"] for row in pruned], abs=0.02
    )
