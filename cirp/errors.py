"""The errors that the library raises on purpose. Each message names the cause and the cure."""


class CirpError(ValueError):
    """A mistake in the data, the settings or a model's files."""


class WeightsUnavailable(CirpError):
    """A pretrained model is neither on this machine nor to be had from the hub."""
