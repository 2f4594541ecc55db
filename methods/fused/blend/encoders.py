"""Which encoders blend can afford, and their vectors."""

from collections.abc import Iterable

from scipy import sparse

from methods import Context, Input, Items, UserError
from methods.corpus import CONTENT, Array
from methods.embeddings import unit_rows
from methods.fused.blend.config import BlendConfig


def affordable(config: BlendConfig, context: Context) -> list[str]:
    """It goes by the corpus's size and not by the clock, so that every machine makes the same choice."""
    items, chosen, covered = context.corpus.items, [], frozenset[Input]()
    contents = len({*items.titles, *items.image_digests} - {""})
    for name in config.encoders:
        reads = context.of(name).reads & items.inputs
        if reads and (contents <= config.encoder_limits.get(name, contents) or reads - covered):
            chosen.append(name)
            covered |= reads
        elif reads:
            context.record(note=f"{name} is left out, as too slow for {contents:,} titles and images")
    return chosen


def encode(names: Iterable[str], items: Items, context: Context) -> dict[str, Array]:
    """Unit vectors from each encoder that can read some of these items, with zeros for the rest."""
    found = {}
    for name in names:
        encoder = context.of(name)
        if items.has(*encoder.reads & CONTENT).any():
            if sparse.issparse(vectors := encoder.embed(items).vectors):
                raise UserError(f"'{name}' gives sparse vectors. Name only dense encoders in blend.encoders.")
            found[name] = unit_rows(vectors)
    backbones = [context.of(name).context.provenance.backbone or name for name in found]
    context.record_use_of(*map(context.of, found), backbone=" + ".join(backbones))
    return found
