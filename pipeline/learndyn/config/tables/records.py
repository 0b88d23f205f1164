"""What a store says of its tables in the attribute `tables`: enough to tell them apart, and none of their numbers."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from learndyn.config.tables.chooser import TableName
from learndyn.exceptions import InputError
from learndyn.model.components import Tabulated, Trait
from learndyn.model.data import size_of


def as_attributes(tables: Mapping[TableName, Tabulated]) -> dict[str, str]:
    """Nothing, if there are no tables. The `shape` of data counts the inputs that are used, and the label."""
    records = [
        {"parameter": key.parameter, "name": key.name, "digest": table.digest, "shape": table.shape}
        | ({"label_column": key.label_column, "classes": Trait.CLASSES in table.traits} if key[0] == "data" else {})
        for key, table in tables.items()
    ]
    return {"tables": json.dumps(records)} if records else {}


def _absent() -> np.ndarray:
    raise InputError("A store does not hold the numbers of its tables.")


def from_attributes(attributes: Mapping[Any, Any], at_hand: Iterable[Tabulated] = ()) -> dict[TableName, Tabulated]:
    """A store's tables. Only those whose numbers are `at_hand` can be read."""
    readers, tables = {table.digest: table.read for table in at_hand}, {}
    for record in json.loads(attributes.get("tables", "{}")):
        key = TableName(**{name: record[name] for name in TableName._fields if name in record})
        traits = frozenset({Trait.TABLE, *[Trait.CLASSES] * record.get("classes", False)})
        digest, shape = record["digest"], tuple(record["shape"])
        tables[key] = Tabulated(key.name, traits, digest=digest, shape=shape, read=readers.get(digest, _absent))
    return tables


def data_sizes(tables: Mapping[TableName, Tabulated]) -> dict[tuple[str, str], int]:
    """N, by the values of `data` and `label_column`."""
    return {key[1:]: size_of(table)[1] for key, table in tables.items() if key.parameter == "data"}
