"""The warnings that fastenet issues."""

import sys
import warnings


class ConvergenceWarning(UserWarning):
    """A fit missed `tol`, or has no finite optimum. The message gives the cause.

    Examples
    --------
    >>> import warnings, fastenet as fe
    >>> warnings.simplefilter("error", fe.ConvergenceWarning)
    """


class GridWarning(UserWarning):
    """The best lambda is the last one that was fitted, so a smaller one may be better.

    Examples
    --------
    >>> import warnings, fastenet as fe
    >>> warnings.simplefilter("ignore", fe.GridWarning)
    """


class DataWarning(UserWarning):
    """The call gave a result, but the data were not as it expected.

    Examples
    --------
    >>> import warnings, fastenet as fe
    >>> warnings.simplefilter("error", fe.DataWarning)
    """


def warn(message: str, category: type[Warning]) -> None:
    """Point at the caller's own line, however deep the call is."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals["__name__"].startswith(("fastenet.", "contextlib")):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)
