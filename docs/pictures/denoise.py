"""Make denoise.png: the noisy sample, and beside it the result."""

from pathlib import Path

import numpy as np
from PIL import Image

import sparsecli

HERE = Path(__file__).parent

noisy = np.asarray(Image.open(HERE.parent.parent / "sample_data/noisy.png"))
gap = np.full((len(noisy), 8), 255, np.uint8)
Image.fromarray(np.hstack([noisy, gap, sparsecli.denoise(noisy)])).save(HERE / "denoise.png", optimize=True)
