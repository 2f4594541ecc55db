"""The encoder that CIRP and the fusions start from: the fine-tuned one, or the frozen one where images are lacking."""

from methods import Context, Corpus, Embeddings, Input, Items
from methods.context import Prerequisite
from methods.corpus import Array

FINE_TUNED = {"clip": "clip-ft", "blip": "blip-ft"}
FEWEST_TO_TUNE = 2


def encoder_methods(encoder: str) -> tuple[str, ...]:
    """What `builds_on` returns for a method that starts from `encoder`."""
    return (encoder, FINE_TUNED[encoder]) if encoder in FINE_TUNED else (encoder,)


def pictured(corpus: Corpus) -> Array:
    """Which items have both a title and an image."""
    return corpus.has(Input.TEXT) & corpus.has(Input.IMAGE)


def tuned_or_frozen(context: Context, encoder: str) -> Prerequisite:
    """The method to start from. The row gets its backbone, and a note if it could not be fine-tuned."""
    label = context.of(encoder).method.source.label
    if encoder in FINE_TUNED and pictured(context.corpus).sum() >= FEWEST_TO_TUNE:
        context.record(backbone=f"{label}, fine-tuned")
        return context.of(FINE_TUNED[encoder])
    note = f"starts from frozen {encoder}: no titled images to fine-tune on" if encoder in FINE_TUNED else ""
    context.record(backbone=label, note=note)
    return context.of(encoder)


def starting_vectors(context: Context, encoder: str, items: Items) -> Embeddings:
    """The starting encoder's vectors. Its notes, such as a count of bad images, go on to this row."""
    start = tuned_or_frozen(context, encoder)
    embeddings = start.embed(items)
    context.record_use_of(start, backbone=context.provenance.backbone)
    return embeddings
