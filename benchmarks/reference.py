"""Where the reference data lies."""

import os
from pathlib import Path

DATA = Path(os.environ.get("DODGEBURN_SHARED", "../shared")) / "data"
