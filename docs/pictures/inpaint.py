"""Make inpaint.png: the damaged sample, and beside it the result."""

from pathlib import Path

import numpy as np
from PIL import Image

import sparsecli

HERE = Path(__file__).parent
SAMPLES = HERE.parent.parent / "sample_data"

damaged, mask = (np.asarray(Image.open(SAMPLES / name)) for name in ("damaged.png", "mask.png"))
gap = np.full((len(damaged), 8, 3), 255, np.uint8)
Image.fromarray(np.hstack([damaged, gap, sparsecli.inpaint(damaged, mask)])).save(
    HERE / "inpaint.png", optimize=True
)
