"""What a header suggests. A name only makes a column a candidate: its values decide."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache

from bench.data.tables.header import header_key, usual_keys

type Columns = dict[str, list[str]]
"""The headers that give each column, by the keys of `FLAGS`. An empty list leaves it unused."""

FLAGS = {
    "item_id": "--item",
    "order_id": "--order",
    "user_id": "--user",
    "timestamp": "--time",
    "quantity": "--quantity",
    "status": "--status",
    "title": "--title",
    "category": "--category",
    "image": "--image",
    "bundle_id": "--bundle",
}

_ID = "(id|no|nr|num|number|code|key|ref|reference)"
_PRODUCT = "(product|prod|item|article|variant|variation|listing)"
_BUYER = "(user|customer|client|buyer|household|member|shopper|reviewer|visitor|account|loyalty|loyaltycard)"
_SET = "(bundle|outfit|kit|set|room|look|collection)"
# Patterns of a header's key, best first. They come after the usual names.
_LIKELY = {
    "item_id": (
        f".*(sku|asin){_ID}?",
        f".*(product|article|stock|variant|variation|listing){_ID}",
        f".*item{_ID}|(product|variant|item)?(upc|ean|gtin|barcode|isbn)",
        "product|article|items|products|skus",
    ),
    "order_id": (
        f".*(order|invoice){_ID}",
        f".*(receipt|basket|transaction|ticket|bill|cart|sales?|checkout|purchase|session){_ID}",
        "receipt|basket|transaction|ticket|bill|cart|.*incrementid",
    ),
    "user_id": (
        f".*{_BUYER}(unique|pseudo)?{_ID}",
        f"({_BUYER}|billing|contact)?email(address|billing)?",
        f"({_BUYER}|billing)(user|full)?name|{_BUYER}",
    ),
    "timestamp": (
        ".*(order|purchase|transaction|invoice|sale|sold|review)(creation|created|placed)?(date|time|timestamp|at|on)"
        "(time|utc)?",
        ".*(created|creation|placed|added|ordered|purchased).*",
        ".*(timestamp|datetime)(utc)?",
        ".*(date|time)(utc)?|day|ts|paid(at|on)|dateadd",
    ),
    "quantity": (f"({_PRODUCT}|lineitem|line|order|orderitem|orderlines?)?(quantity|qty)(ordered|sold|refund)?",),
    "title": (f".*{_PRODUCT}s?(display)?(name|title)", f".*{_PRODUCT}(description|desc)|(orderlines?)?product|item"),
    "category": (
        ".*categor(y|ies)(name|path|tree|code)?",
        "(type|department|class|genres?|aisle)|(producttype|productgroup|department)name",
        ".*(category|aisle)id",
    ),
    "image": (
        r"(main|base|primary|featured|product)?(image|img|im|photo|picture|thumbnail)s?(url|src|link|path|file)?s?1?",
    ),
    "bundle_id": (f".*{_SET}{_ID}", f"{_SET}(name|title|sku)?"),
}
# German, French and Spanish words within a key.
_IN_ENGLISH = {
    "bestell(ungs?)?|auftrags?|commande|pedido": "order",
    "rechnungs?|(?<!manu)factur[ea]": "invoice",
    "(beleg|bon)(?=n[ur])": "receipt",
    "kunden?|cliente$": "customer",
    "artikel|articulo|produkt|produit|producto": "product",
    "nummer|numero": "number",
    "datum|fecha": "date",
    "uhrzeit|^heure$|^hora$": "time",
    "liefer|versand|livraison|expedition|entrega|envio": "shipping",
    "geburts|naissance|nacimiento": "birth",
    "menge|anzahl|quantite|cantidad": "quantity",
    "^statut|^etat|^estado": "status",
    "bezeichnung|designation|libelle|descripcion": "description",
    "^nom(bre)?": "name",
    "titel|titre|titulo": "title",
    "kategorie|warengruppe|categori[ea]$": "category",
    "bild$|imagen$": "image",
}
_REVERSED = rf"^(?P<what>{_ID}|date|name|status)(de|du|del|dela)?(?P<whose>order|invoice|cart|{_PRODUCT}|{_BUYER})$"


@cache
def _english_key(header: str) -> str:
    """`Bestellnummer`, `N° de commande` and PrestaShop's `id_order` all become an order's number or id."""
    key = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", header_key(header.replace("°", "o"))))
    for foreign, english in _IN_ENGLISH.items():
        key = re.sub(foreign, english, key)
    return re.sub(_REVERSED, r"\g<whose>\g<what>", key)


def rank(column: str, header: str, catalogue: bool = False) -> int | None:
    """How well the header suits the column: negative for a usual name, higher for worse, None for not at all."""
    key, keys = _english_key(header), usual_keys(column, catalogue)
    if key in keys:
        return keys.index(key) - len(keys)
    return next((place for place, pattern in enumerate(_LIKELY.get(column, ())) if re.fullmatch(pattern, key)), None)


def candidates(column: str, headers: Iterable[str], catalogue: bool = False) -> list[str]:
    ranks = {header: place for header in headers if (place := rank(column, header, catalogue)) is not None}
    return sorted(ranks, key=ranks.__getitem__)


def usual(column: str, headers: Iterable[str]) -> list[str]:
    return [header for header in candidates(column, headers) if header_key(header) in usual_keys(column)]


def matching(pattern: str, headers: Iterable[str]) -> list[str]:
    return [header for header in headers if re.fullmatch(pattern, _english_key(header))]
