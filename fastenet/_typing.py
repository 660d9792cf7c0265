"""Type aliases that every layer uses."""

from typing import Any

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]
