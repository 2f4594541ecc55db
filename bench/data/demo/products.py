"""What the shop sells, and the outline of each kind of product on a 100 x 100 canvas."""

from dataclasses import dataclass

COLOURS = {
    "red": (205, 45, 45),
    "blue": (45, 90, 200),
    "green": (45, 150, 70),
    "yellow": (240, 195, 35),
    "purple": (135, 65, 175),
}
PATTERNS = ("plain", "striped", "dotted")
STYLES = ("Classic", "Everyday", "Modern", "Essential", "Premium", "Simple", "Vintage", "Signature")


@dataclass(frozen=True)
class Kind:
    name: str
    category: str
    outline: str
    """Polygons (`P x y x y ...`), ellipses (`E` and a box) and elliptical holes (`H` and a box), joined by `;`."""


# The kinds of a kit complement each other. Categories cut across the kits, so that they do not give them away.
KITS = (
    (
        Kind(
            "t-shirt", "Clothing > Tops", "P 36 16 64 16 92 34 82 50 72 44 72 86 28 86 28 44 18 50 8 34; H 40 8 60 25"
        ),
        Kind("shorts", "Clothing > Bottoms", "P 24 24 76 24 86 76 56 79 50 50 44 79 14 76"),
        Kind("sun hat", "Accessories > Headwear", "E 5 52 95 78; E 28 24 72 74"),
        Kind("beach bag", "Accessories > Bags", "E 32 10 68 62; H 38 16 62 56; P 14 38 86 38 78 88 22 88"),
    ),
    (
        Kind(
            "jumper",
            "Clothing > Tops",
            "P 40 10 60 10 61 18 80 25 95 78 82 82 72 46 72 88 28 88 28 46 18 82 5 78 20 25 39 18",
        ),
        Kind("trousers", "Clothing > Bottoms", "P 31 7 69 7 76 93 56 93 50 36 44 93 24 93"),
        Kind("bobble hat", "Accessories > Headwear", "E 22 26 78 86; P 18 64 82 64 82 87 18 87; E 40 10 60 30"),
        Kind("boots", "Accessories > Footwear", "P 24 12 56 12 56 56 84 68 90 86 46 86 42 81 40 88 21 88"),
    ),
    (
        Kind("mug", "Home > Vessels", "E 56 34 92 70; H 64 42 84 62; P 16 22 68 22 66 82 18 82"),
        Kind(
            "teapot",
            "Home > Vessels",
            "E 64 38 96 70; H 70 44 90 64; E 22 30 78 84; P 28 70 4 36 14 34 32 52; E 43 20 57 34",
        ),
        Kind("plate", "Home > Tableware", "E 10 10 90 90"),
        Kind(
            "apron",
            "Clothing > Workwear",
            "E 37 5 63 40; H 41 9 59 36; P 36 26 64 26 68 46 80 52 76 93 24 93 20 52 32 46",
        ),
    ),
    (
        Kind("lamp", "Home > Furnishings", "P 34 10 66 10 82 52 18 52; P 46 52 54 52 54 84 46 84; E 30 80 70 92"),
        Kind("cushion", "Home > Furnishings", "P 12 12 50 19 88 12 81 50 88 88 50 81 12 88 19 50"),
        Kind("vase", "Home > Vessels", "P 36 8 64 8 57 26 60 46 40 46 43 26; E 25 36 75 92"),
        Kind(
            "candlestick",
            "Home > Tableware",
            "E 45 5 55 23; P 41 25 59 25 59 72 41 72; P 38 68 62 68 62 84 38 84; E 24 78 76 94",
        ),
    ),
)
