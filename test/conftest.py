import zlib

import numpy as np
import pytest

from support.differential import rng


@pytest.fixture(autouse=True)
def seeded(request):
    """Gives each test the same random data whichever tests ran before it."""
    rng.bit_generator.state = np.random.default_rng(zlib.crc32(request.node.name.encode())).bit_generator.state
