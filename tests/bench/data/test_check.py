from typer.testing import CliRunner

from bench.cli.data import app


def test_check_prints_table_1_with_coverage_and_damaged_images(write, picture, tmp_path):
    write("[b]shop/items.csv", "item_id,title,image\na,Tea,a.png\nb,,b.png\nc,Cup,\nd,,\ne,,\n")
    write("[b]shop/bundles.csv", "bundle_id,item_id\n1,a\n1,b\n2,a\n2,b\n2,c\n2,e\n")
    write("[b]shop/interactions.csv", "order_id,item_id\n1,a\n1,c\n1,d\n2,a\n2,d\n")
    write("[b]shop/a.png", picture())
    write("[b]shop/b.png", b"damaged")

    def check(*arguments):
        result = CliRunner().invoke(app, ["check", *arguments, "--data-dir", str(tmp_path)], catch_exceptions=False)
        return " ".join(result.stdout.split())

    printed = check("[b]shop")
    assert "[b]shop 5 3 2 4 3.00" in printed
    assert "all items 2 (40.0%) 0 (0.0%) 1 (20.0%) 3 (60.0%)" in printed
    assert "bundle items 2 (50.0%) 0 (0.0%) 1 (25.0%) 2 (50.0%)" in printed
    assert "the pairs within an order" in printed and "damaged or too large for 1 item: 'b'" in printed
    assert "identical to another: 0." in printed and "of all their items): 0." in printed
    printed = check("[b]shop,[b]shop", "--quick")
    assert "Total 10 6 4 8 3.00" in printed and "damaged" not in printed
