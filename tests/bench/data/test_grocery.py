from bench.data.load import load
from bench.data.source import locate


def test_grocery_has_its_reference_counts_titles_and_terms(tmp_path):
    source = locate("grocery", tmp_path, tmp_path)
    grocery = load(source)
    assert (source.built_in, source.candidates, grocery.curated) == (True, "catalogue", False)
    assert (len(grocery.items), grocery.bundles["bundle"].nunique(), len(grocery.log)) == (37_813, 3_757, 290_153)
    assert grocery.log["time"].max() < grocery.later_log["time"].min()
    assert len(grocery.bundles.merge(grocery.later_log, on=["item", "user", "order", "time"])) == len(grocery.bundles)
    sauce = grocery.items.set_index("item_id").loc["1326788"]
    assert sauce["title"] == "Private APPLE SAUCE 50 OZ M69"
    assert sauce["category"] == "GROCERY > FRUIT - SHELF STABLE > APPLE SAUCE"
    assert "84.51°" in grocery.notes[0] and "simulated" in grocery.notes[0]
