"""Column types that hand the rest of the code arrays and models rather than lists and dicts."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pgvector.sqlalchemy import VECTOR
from pydantic import TypeAdapter
from sqlalchemy import JSON, ColumnElement, Dialect, Text, TypeDecorator, cast, func, type_coerce

Vector: TypeAlias = NDArray[np.float32]


class Embedding(VECTOR):
    """A pgvector column that travels in binary: its text form costs ten times as much to write and read."""

    cache_ok = True

    def bind_processor(self, dialect: Dialect) -> None:
        return None

    def column_expression(self, column: ColumnElement[Any]) -> ColumnElement[Any]:
        return func.vector_send(column, type_=self)

    def result_processor(self, dialect: Dialect, coltype: Any) -> Any:
        return lambda data: None if data is None else np.frombuffer(data, ">f4", offset=4).astype(np.float32)


class Document(TypeDecorator[Any]):
    """A `json` column that holds one typed value. Unlike `jsonb`, it keeps keys in the order sent."""

    impl = JSON
    cache_ok = True

    def __init__(self, shape: Any) -> None:
        super().__init__()
        self.shape = shape
        self._adapter: TypeAdapter[Any] = TypeAdapter(shape)

    def bind_processor(self, dialect: Dialect) -> Any:
        dump = self._adapter.dump_json
        return lambda value: None if value is None else dump(value, exclude_defaults=True).decode()

    def column_expression(self, column: ColumnElement[Any]) -> ColumnElement[Any]:
        return type_coerce(cast(column, Text), self)

    def result_processor(self, dialect: Dialect, coltype: Any) -> Any:
        return lambda text: None if text is None else self._adapter.validate_json(text)
