"""The errors that the library raises on purpose. Each message names the cause and the cure."""


class CirpError(ValueError):
    """A mistake in the data, the settings or a model's files."""


class WeightsUnavailable(CirpError):
    """A pretrained model is neither on this machine nor to be had from the hub."""


def missing_weights(names: list[str]) -> CirpError:
    return CirpError(
        f"The model's files lack {len(names)} of its weights, such as {min(names)}, which would stay random. "
        "Give a complete checkpoint of this kind of model."
    )
