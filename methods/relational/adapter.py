"""Builds RecBole's model classes without its Config and Dataset, which read argv, set globals and fail on NumPy 2."""

from dataclasses import dataclass
from typing import Any, ClassVar

FIELDS = {
    "USER_ID_FIELD": "user",
    "ITEM_ID_FIELD": "item",
    "NEG_PREFIX": "neg_",
    "LIST_SUFFIX": "_list",
    "ITEM_LIST_LENGTH_FIELD": "length",
}


@dataclass
class Sizes:
    """The little that the six models read from a RecBole dataset."""

    user_num: int
    item_num: int
    uid_field: ClassVar = "user"
    iid_field: ClassVar = "item"
    inter_feat: ClassVar = {"user": None, "item": None}

    def num(self, field: str) -> int:
        return self.user_num if field == self.uid_field else self.item_num

    def inter_matrix(self, form: str) -> Any:
        from scipy.sparse import coo_matrix

        return coo_matrix((self.user_num, self.item_num)).asformat(form)


def build(model: Any, users: int, items: int, device: str, **settings: Any) -> Any:
    return model({**FIELDS, "device": device, **settings}, Sizes(users, items)).to(device)
