"""Python runs this first in the tests' programs. Collecting garbage is half of the time that an SDK takes to import."""

import atexit
import gc

gc.set_threshold(500_000)
atexit.register(gc.freeze)
