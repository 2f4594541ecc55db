"""The studies that look at the vectors themselves: similarity, projection and cases."""

import base64
import io
from typing import Any

import numpy as np

from bench.evaluate.ranking import rank
from bench.protocol.relations import scramble
from bench.studies.lab import Lab, Measured, claim_higher
from bench.studies.quality import Findings
from cirp.images import BadImage, open_image
from methods.embeddings import unit_rows
from methods.validation import Queries

PROJECTED_BUNDLES = 20
CASES_OF_EACH_KIND = 2
THUMBNAIL = (80, 80)


def _three_models(lab: Lab) -> dict[str, Measured]:
    return {"frozen": lab.measure("frozen"), "fine-tuned": lab.measure("fine-tuned"), "CIRP": lab.measure("full")}


def similarity(lab: Lab) -> Findings:
    found, queries, rows, gaps, means = _three_models(lab), lab.trial.queries, [], {}, {}
    seeds, targets = queries.seeds, queries.targets[queries.owners]
    for model, each in found.items():
        present, vectors = each.embeddings.present, unit_rows(each.embeddings.vectors)
        count, total = int(present.sum()), vectors.sum(axis=0, dtype=np.float64)
        means[model] = float((total @ total - count) / (count * (count - 1)))
        within = np.einsum("ij,ij->i", vectors[seeds], vectors[targets])
        gaps[model] = within - means[model]
        both = present[seeds] & present[targets]
        rows.append(
            {
                "model": model,
                "any pair": round(means[model], 6),
                "within a bundle": round(float(within[both].mean()), 6),
            }
        )
    clusters, what = found["CIRP"].clusters[queries.owners][both], "within-bundle cosine less any-pair cosine:"
    frozen, tuned, full = (gap[both] for gap in gaps.values())
    return rows, [
        claim_higher("A bundle's items are closer than any two items", frozen, np.zeros(len(frozen)), clusters, what),
        claim_higher("CIRP gathers a bundle's items, against its starting encoder", full, tuned, clusters, what),
    ]


def projection(lab: Lab) -> Findings:
    from sklearn.manifold import TSNE

    found, queries, rows = _three_models(lab), lab.trial.queries, []
    drawable = found["CIRP"].embeddings.present[queries.targets]
    bundles = np.unique(queries.groups[drawable])
    shown = bundles[np.argsort(scramble(bundles))[:PROJECTED_BUNDLES]]
    entries = np.flatnonzero(np.isin(queries.groups, shown) & drawable)
    lab.notes.append(f"t-SNE of the items of {len(shown)} random bundles; lines join the items of a bundle")
    for model, each in found.items():
        flatten = TSNE(perplexity=min(10, len(entries) - 1), metric="cosine", method="exact", random_state=0)
        points = flatten.fit_transform(each.embeddings.vectors[queries.targets[entries]]).astype(float).round(2)
        rows.append({"model": model, "bundles": [points[queries.groups[entries] == one].tolist() for one in shown]})
    return rows, []


def cases(lab: Lab) -> Findings:
    found, trial = _three_models(lab), lab.trial
    queries, items = trial.queries, trial.items(trial.embedded)
    # One pair from each bundle: its first query's target, given that query's first seed.
    firsts = np.unique(queries.groups, return_index=True)[1]
    seeds, targets = queries.seeds[queries.offsets[firsts]], queries.targets[firsts]
    pairs = Queries(seeds, np.arange(len(firsts) + 1), targets, firsts)
    ranks = {model: rank(each.embeddings, pairs, trial.candidates) for model, each in found.items()}
    places = {model: each.above + (each.tied + 1) // 2 for model, each in ranks.items()}
    gain = np.log(places["frozen"] / places["CIRP"])
    orders = {"largest gain": -gain, "at random": scramble(firsts), "largest loss": gain}
    lab.notes.append("the rank of a bundle's item, given one other item of it; losses are shown as well as gains")

    def product(row: int) -> dict[str, Any]:
        title = items.titles[row] or trial.catalogue.item_ids[trial.embedded[row]]
        return {"title": title, "thumbnail": _thumbnail(items.images[row])}

    return [
        {
            "chosen as": kind,
            "given": product(seeds[pair]),
            "target": product(targets[pair]),
            **{model: int(place[pair]) for model, place in places.items()},
        }
        for kind, order in orders.items()
        for pair in np.argsort(order, kind="stable")[:CASES_OF_EACH_KIND]
    ], []


def _thumbnail(path: str) -> str:
    if not path:
        return ""
    try:
        image, file = open_image(path), io.BytesIO()
    except BadImage:
        return ""
    image.thumbnail(THUMBNAIL)
    image.save(file, "JPEG", quality=85)
    return base64.b64encode(file.getvalue()).decode()
