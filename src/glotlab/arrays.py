"""Names for the kinds of array that signatures mention most."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Numbers = NDArray[np.intp]  # places in a list, or counts
Flags = NDArray[np.bool_]
