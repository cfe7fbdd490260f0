"""Writes images in a folder, each with what Pillow shows for it in NAME.npy."""

import os
import sys
from typing import Any

import numpy as np
from PIL import Image, ImageOps


def write(name: str, image: Image.Image, mode: str, cut: int = 0, **options: Any) -> None:
    image.save(name, **options)
    np.save(name + ".npy", np.atleast_3d(np.asarray(ImageOps.exif_transpose(Image.open(name)).convert(mode))))
    os.truncate(name, os.path.getsize(name) - cut)


def main() -> None:
    y, x = np.mgrid[:37, :53]
    rgba = Image.fromarray(np.dstack([4 * x + 20, 5 * y + 30, 2 * (x + y), 255 - 3 * x]).astype("uint8"))
    rgb, grey = rgba.convert("RGB"), rgba.convert("L")
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        write(f"turned{orientation}.png", rgb, "RGB", exif=exif)
    write("turned.jpg", rgb, "RGB", exif=exif, subsampling=0)
    write("turned.webp", rgb, "RGB", exif=exif, lossless=True)
    write("turned.tiff", rgb, "RGB", exif=exif)
    write("unended.jfif", rgb, "RGB", cut=2, subsampling=0)
    write("unended.png", rgb, "RGB", cut=12)
    write("lossy.webp", rgb, "RGB")
    write("lossy.alpha.webp", rgba, "RGBA")
    write("alpha.webp", rgba, "RGBA", lossless=True)
    frames = {"save_all": True, "append_images": [rgb.rotate(180)]}
    write("lossy.animated.webp", rgb, "RGB", 0, **frames)
    write("animated.gif", rgb, "RGB", 0, **frames)
    for extension in "bmp", "tiff", "ppm":
        write(f"rgb.{extension}", rgb, "RGB")
        write(f"grey.{extension}", grey, "L")
    write("palette.bmp", rgb.quantize(16), "RGB")
    write("bilevel.tiff", rgb.convert("1"), "L", compression="group4")
    write("alpha.tiff", rgba, "RGBA", compression="tiff_lzw")
    write("misnamed.jpg", rgb, "RGB", format="PNG")

    # These hold the same coefficients, so they must give the same pixels.
    noise = Image.fromarray(np.random.default_rng(0).integers(256, size=(37, 53, 3), dtype="uint8"))
    for number, image in enumerate([rgb, noise]):
        for subsampling in 1, 2:
            same: dict[str, Any] = {"subsampling": subsampling, "quality": 60 + 38 * number}
            image.save(f"plain{number}{subsampling}.jpeg", **same)
            image.save(f"restarts{number}{subsampling}.jpeg", progressive=True, restart_marker_blocks=3, **same)
    mask = rgb.quantize(5)
    mask.save("mask.png")
    np.save("indices.npy", np.atleast_3d(np.asarray(mask)))


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    main()
