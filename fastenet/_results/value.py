"""What all results share: they cannot change, compare by content, print as tables, and save."""

import dataclasses
from typing import Any

import numpy as np
from scipy import sparse

from .._docstrings import documented
from .._inputs.encoding import Encoding
from .._inputs.glossary import RESULTS
from .files import schema, writing
from .table import Table

schema.register(Encoding, "Encoding")


def _freeze(item: Any) -> None:
    if isinstance(item, np.ndarray):
        item.flags.writeable = False
    elif sparse.issparse(item):
        for part in (
            item.data,
            *(item.coords if item.format == "coo" else (item.indices, item.indptr)),
        ):
            _freeze(part)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Value:
    def __init_subclass__(cls, saved_as: str = "") -> None:
        if saved_as:
            schema.register(cls, saved_as)

    def __post_init__(self) -> None:
        for item in vars(self).values():
            _freeze(item)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and writing.fingerprint(self) == writing.fingerprint(other)

    def __hash__(self) -> int:
        return hash(writing.fingerprint(self))


class Result(Value):
    def table(self) -> Table:
        """Give the result's main figures, as they print.

        Returns
        -------
        Table
            Named columns.

        Examples
        --------
        >>> import fastenet as fe
        >>> X, y = fe.datasets.simulate()
        >>> fe.fit_path(X, y).table()["n_active"][:3]
        array([0, 1, 2])
        """
        raise NotImplementedError

    @documented(RESULTS)
    def to_frame(self, backend: str = "pandas") -> Any:
        """Convert the whole of `table()` to a data frame.

        Returns
        -------
        data frame
            Of the library that `backend` names.

        Examples
        --------
        >>> import fastenet as fe
        >>> X, y = fe.datasets.simulate()
        >>> list(fe.fit_path(X, y).to_frame())
        ['index', 'lambda', 'n_active', 'deviance_ratio', 'kkt_violation']
        """
        return self.table().to_frame(backend)

    def save(self, file: writing.File) -> None:
        """Write the result to a file, for `fastenet.load`.

        Parameters
        ----------
        file : path or binary file
            Where to write. If writing to a path fails, the old file stays whole.

        Examples
        --------
        >>> import fastenet as fe
        >>> X, y = fe.datasets.simulate()
        >>> fe.fit_path(X, y).save("path.fastenet")
        """
        writing.save(self, file)

    def __repr__(self) -> str:
        return repr(self.table())

    def _repr_html_(self) -> str:
        return self.table()._repr_html_()
