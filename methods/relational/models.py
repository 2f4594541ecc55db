"""RecBole's general and sequential models: how each ranks items for a bundle, and the settings that it takes.

A bundle has no user, so a model's own prediction for a user cannot be used. Each table below is one way around that.
"""

import re
from collections.abc import Callable
from importlib.resources import files
from typing import Any


def _ngcf_vectors(model: Any) -> Any:
    """NGCF makes a new dropout layer in each pass, which evaluation mode does not reach."""
    rate, model.message_dropout = model.message_dropout, 0.0
    vectors = model.forward()[1]
    model.message_dropout = rate
    return vectors


ITEM_VECTORS: dict[str, Callable[[Any], Any]] = {
    "BPR": lambda model: model.item_embedding.weight,
    "CDAE": lambda model: model.out_layer.weight,
    "ConvNCF": lambda model: model.item_embedding.weight,
    "DGCF": lambda model: model.forward()[1],
    "DMF": lambda model: model.get_item_embedding(),
    "ENMF": lambda model: model.item_embedding.weight,
    "FISM": lambda model: model.item_dst_embedding.weight,
    "GCMC": lambda model: model.GcEncoder(model.user_features, model.item_features)[1],
    "LINE": lambda model: model.item_embedding.weight,
    "LightGCN": lambda model: model.forward()[1],
    "NAIS": lambda model: model.item_dst_embedding.weight,
    "NCEPLRec": lambda model: model.item_embeddings.T,
    "NGCF": _ngcf_vectors,
    "NNCF": lambda model: model.item_embedding.weight,
    "NeuMF": lambda model: model.item_mf_embedding.weight,
    "SGL": lambda model: model.forward(model.train_graph)[1],
    "SimpleX": lambda model: model.item_emb.weight,
    "SpectralCF": lambda model: model.forward()[1],
}
"""These are ranked as the paper ranks: by the cosine of an item's vector to the seeds' mean."""

ITEM_WEIGHTS: dict[str, Callable[[Any], Any]] = {
    "ADMMSLIM": lambda model: model.item_similarity,
    "EASE": lambda model: model.item_similarity,
    "ItemKNN": lambda model: model.w,
    "SLIMElastic": lambda model: model.item_similarity,
}
"""These have a weight from each item to each other, which the seeds add up."""

SOLVED_AT_ONCE = {*ITEM_WEIGHTS, "NCEPLRec"}
"""These are fitted as they are built, and have no epochs."""

AUTOENCODERS = {"DiffRec", "MacridVAE", "MultiDAE", "MultiVAE"}
"""These read the seeds as all that some user bought, and score each item."""

SEQUENTIAL = {
    *("BERT4Rec", "CORE", "Caser", "FEARec", "FOSSIL", "FPMC", "GCSAN", "GRU4Rec", "HGN", "HRM", "LightSANs"),
    *("NARM", "NPE", "NextItNet", "RepeatNet", "SASRec", "SHAN", "SINE", "SRGNN", "STAMP", "TransRec"),
}
"""These read the seeds as a history, and score each item."""

WORKING = sorted({*ITEM_VECTORS, *ITEM_WEIGHTS, *AUTOENCODERS, *SEQUENTIAL})
REFUSED = {
    **dict.fromkeys(["DIEN", "DIN"], "it scores given pairs of a user and an item by their features"),
    **dict.fromkeys(["FDSA", "GRU4RecF", "S3Rec", "SASRecF"], "it needs item features beside the log"),
    **dict.fromkeys(["GRU4RecKG", "KSR"], "it needs a knowledge graph's vectors"),
    **dict.fromkeys(["NCL", "RaCT", "RecVAE"], "it trains in phases, with a trainer of its own"),
    "LDiffRec": "it needs a file of pre-trained item vectors",
    "Pop": "it ignores the seeds; the method `popularity` is the same",
    "Random": "it ignores the seeds; the method `random` is the same",
}


def default_settings(model: str) -> dict[str, Any]:
    """The model's settings, from the file that RecBole ships. Paths of checkpoints are left out."""
    import yaml

    text = (files("recbole") / "properties" / "model" / f"{model}.yaml").read_text("utf-8")
    # YAML takes 1e-5 for text, and only 1.0e-5 for a number.
    text = re.sub(r"(?<![\w.])\d+e[-+]?\d+", lambda found: f"{float(found[0]):e}", text)
    return {key: value for key, value in (yaml.safe_load(text) or {}).items() if not key.endswith("_path")}
