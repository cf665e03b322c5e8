"""Make upscale.png: a sample reduced to a third, enlarged by bicubic interpolation, by upscale, and whole."""

from pathlib import Path

import numpy as np
from PIL import Image

import sparsecli

HERE = Path(__file__).parent
SAMPLES = HERE.parent.parent / "sample_data"

sharp = Image.open(SAMPLES / "colour/astronaut.png").crop((0, 0, 255, 255))
small = sharp.resize((85, 85), Image.Resampling.BICUBIC)
others = [
    np.asarray(Image.open(path)) for path in sorted(SAMPLES.glob("*/*.png")) if path.stem != "astronaut"
]
enlarged = sparsecli.upscale(np.asarray(small), sparsecli.learn_dict(others, scale=3))
gap = np.full((255, 8, 3), 255, np.uint8)
panels = [small.resize(sharp.size, Image.Resampling.BICUBIC), gap, enlarged, gap, sharp]
Image.fromarray(np.hstack(panels)).save(HERE / "upscale.png", optimize=True)
