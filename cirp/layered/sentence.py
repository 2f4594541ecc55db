"""Any transformers text encoder, with mean pooling."""

from collections.abc import Iterable
from pathlib import Path

from torch import Tensor, nn
from transformers import AutoModel

from cirp.layered.pretrained import load_model, load_tokenizer
from cirp.layered.readers import Padded, TitleReader
from cirp.layered.tower import Tower

MAX_TOKENS = 128


class SentenceTower(Tower):
    """Architectures vary, so the model runs whole, by its own forward pass."""

    def __init__(self, folder: Path) -> None:
        tokenizer = load_tokenizer(folder)
        super().__init__(TitleReader(tokenizer, min(MAX_TOKENS, tokenizer.model_max_length)), nn.Identity())
        self.model = load_model(AutoModel, folder)

    def upper(self, states: Padded) -> Tensor:
        mask = states.mask
        tokens = self.model(input_ids=states.values, attention_mask=mask.long()).last_hidden_state
        return (tokens * mask[..., None]).sum(1) / states.lengths[:, None]

    def _split(self, layers: int) -> Iterable[nn.Parameter]:
        stack = next(module for module in self.model.modules() if isinstance(module, nn.ModuleList))
        return stack[-max(layers, 1) :].parameters()
