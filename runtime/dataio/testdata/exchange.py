"""Checks the files that dataio wrote in a folder, and writes files for it to read.

For a file "theirs.NAME", the values that it should give are in "want.NAME.npy".
"""

import gzip
import os
import sys
from typing import Any

import numpy as np
import safetensors.torch
import torch
from PIL import Image

NUMBERS = (
    "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64 complex128"
).split()
COUNT = np.arange(24).reshape(2, 3, 4)
TEXTS = np.array([["", "a", "né"], ["日本語", "🙂", "a\0b"]])


def same(got: Any, want: Any) -> None:
    np.testing.assert_array_equal(got, want, strict=True)


def check_arrays() -> None:
    archive = np.load("ours.npz")
    wanted: dict[str, Any] = {name: COUNT.astype(name) for name in NUMBERS}
    wanted.update(bfloat16=COUNT.astype("float32"), string=TEXTS, scalar=np.array(2.5))
    wanted.update(view=np.arange(6).reshape(2, 3).T, bytes=np.array([b"\xff", b"ab"]))
    for name, want in wanted.items():
        same(archive[name], want)
        same(np.load(f"ours.{name}.npy", mmap_mode="r"), want)
    with gzip.open("ours.npy.gz") as file:
        same(np.load(file), COUNT)
    tensors = safetensors.torch.load_file("ours.safetensors")
    assert torch.equal(tensors["w"], torch.from_numpy(COUNT).bfloat16())
    same(np.fromfile("ours.idx", ">i2", offset=16), COUNT.astype(">i2").ravel())
    for name, separator in ("ours.csv", ","), ("ours.tsv", "\t"):
        same(np.loadtxt(name, "float32", delimiter=separator), np.load("ours.random.npy"))


def write_arrays() -> None:
    arrays = {name: COUNT.astype(name) for name in NUMBERS} | {"string": TEXTS}
    for name, array in arrays.items():
        np.save(f"little.{name}.npy", array)
        np.save(f"big.{name}.npy", array.astype(array.dtype.newbyteorder(">")))
        np.save(f"fortran.{name}.npy", np.asfortranarray(array))
        with open(f"version3.{name}.npy", "wb") as file:
            np.lib.format.write_array(file, array, version=(3, 0))
    np.savez("theirs.npz", allow_pickle=False, **arrays)
    np.savez_compressed("compressed.npz", allow_pickle=False, **arrays)
    weights = {"bfloat16": torch.from_numpy(COUNT).bfloat16()}
    safetensors.torch.save_file(weights, "theirs.safetensors")
    np.savetxt("theirs.csv", np.load("ours.random.npy"), delimiter=",", header="a,b,c")


def check_images() -> None:
    for name in "grey", "rgb", "rgba", "deep":
        same(np.asarray(Image.open(f"ours.{name}.png")), np.load(f"ours.{name}.npy").squeeze())
    error = np.asarray(Image.open("ours.rgb.jpg")).astype(int) - np.load("ours.rgb.npy")
    assert abs(error).max() <= 8


def write_images() -> None:
    def want(name: str, image: Image.Image) -> None:
        np.save(f"want.{name}.npy", np.atleast_3d(np.asarray(image)))

    rgba = Image.open("ours.rgba.png")
    rgb = rgba.convert("RGB")
    for name, image, mode in [
        ("grey.png", rgb.convert("L"), "L"),
        ("bilevel.png", rgb.convert("1"), "L"),
        ("rgb.png", rgb, "RGB"),
        ("rgba.png", rgba, "RGBA"),
        ("greyalpha.png", rgba.convert("LA"), "RGBA"),
        ("palette.png", rgb.quantize(16), "RGB"),
        ("clearpalette.png", rgba.quantize(16), "RGBA"),
        ("deep.png", Image.open("ours.deep.png"), "I;16"),
        ("grey.jpg", rgb.convert("L"), "L"),
        ("rgb.jpg", rgb, "RGB"),
        ("cmyk.jpg", rgb.convert("CMYK"), "RGB"),
    ]:
        image.save(f"theirs.{name}", progressive=name == "rgb.jpg", subsampling=0)
        want(name, Image.open(f"theirs.{name}").convert(mode))
    noise = Image.open("ours.noise.png")
    for subsampling in "4:2:2", "4:2:0":
        name = subsampling.replace(":", "") + ".jpg"
        noise.save(f"theirs.{name}", subsampling=subsampling)
        want(name, Image.open(f"theirs.{name}"))
    want("small", noise.resize((7, 9), Image.Resampling.BILINEAR))
    want("large", noise.resize((50, 45), Image.Resampling.BILINEAR))
    want("luma", noise.convert("L"))


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    check_arrays()
    write_arrays()
    check_images()
    write_images()
