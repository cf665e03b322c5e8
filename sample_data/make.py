"""Makes the files here: from photographs that scikit-image ships, and a hum. README.md has the credits."""

from pathlib import Path

import h5py
import numpy as np
from PIL import Image, ImageDraw
from scipy.io import wavfile
from skimage import data

import sparsecli

HERE = Path(__file__).parent
CROPS = {
    "grey/camera": np.s_[60:316, 150:406],
    "grey/brick": np.s_[:256, :256],
    "grey/coins": np.s_[20:276, 60:316],
    "grey/grass": np.s_[:256, :256],
    "colour/astronaut": np.s_[:256, 100:356],
    "colour/chelsea": np.s_[30:286, 110:366],
    "colour/coffee": np.s_[40:296, 160:416],
}


def save(name, pixels):
    (HERE / name).parent.mkdir(exist_ok=True)
    Image.fromarray(pixels).save(HERE / f"{name}.png", optimize=True)


photos = {name: getattr(data, Path(name).name)()[crop] for name, crop in CROPS.items()}
for name, pixels in photos.items():
    save(name, pixels)

noise = np.random.default_rng(0).normal(0, 20, photos["grey/camera"].shape)
save("noisy", np.rint(photos["grey/camera"] + noise).clip(0, 255).astype(np.uint8))

mask = Image.new("1", (256, 256))
pen = ImageDraw.Draw(mask)
pen.multiline_text(
    (12, 10), "sparse codes\nmend what\nwas written\nover a picture", 1, font_size=36, spacing=24
)
pen.line([(0, 200), (90, 130), (170, 150), (255, 40)], 1, 3)
save("mask", np.asarray(mask).astype(np.uint8) * 255)
save("damaged", np.where(np.asarray(mask)[..., None], 255, photos["colour/chelsea"]).astype(np.uint8))

grey = [pixels for pixels in photos.values() if pixels.ndim == 2]
with h5py.File(HERE / "patches.h5", "w") as file:
    file["signals"] = sparsecli.patches(*grey, count=2000).signals

time = np.arange(12 * 8000) / 8000
hum = sum(0.3 / k * np.sin(2 * np.pi * 49.7 * k * time + k) for k in range(1, 6)) * (
    1 + 0.1 * np.sin(3 * time)
)
hum += np.random.default_rng(1).normal(0, 0.01, len(time))
normal, faulty = np.split(hum, [10 * 8000])
faulty[[3000, 12500]] += 0.1
faulty[8000:8400] = 0
for name, sound in {"hum": normal, "faults": faulty}.items():
    wavfile.write(HERE / f"{name}.wav", 8000, np.rint(32768 * sound).astype(np.int16))
