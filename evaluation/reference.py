"""Where the reference data lies."""

import csv
import os
from pathlib import Path

DATA = Path(os.environ.get("DODGEBURN_SHARED", "../shared")) / "data"


def reported_scores() -> list[dict[str, str]]:
    """Other methods' means, as the reference data lists them."""
    return list(csv.DictReader((DATA / "peers.tsv").read_text().splitlines(), delimiter="\t"))
