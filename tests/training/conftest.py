import numpy as np
import pytest

from spikesim.io import load_dataset


@pytest.fixture(scope="session")
def digits(data):
    """The first 1,500 training images of MNIST, as (X, y)."""
    mnist = load_dataset("mnist", data / "mnist")[:1500]
    return np.stack([image for image, _ in mnist]), mnist.labels


@pytest.fixture(scope="session")
def bars():
    """Synthetic 6 x 6 images: class k is a bright bar in rows 2k and 2k + 1, on noise."""
    rng = np.random.default_rng(0)
    labels = np.arange(90) % 3
    images = 0.2 * rng.random((90, 6, 6)) + 0.7 * (np.arange(6)[:, None] // 2 == labels[:, None, None])
    return images, labels


@pytest.fixture(scope="session")
def bars_folder(bars, tmp_path_factory):
    """The bars as a folder of idx files."""
    folder, (images, labels) = tmp_path_factory.mktemp("bars"), bars
    for split, part in (("train", slice(60)), ("t10k", slice(60, None))):
        for name, values in (("images-idx3", images[part] * 255), ("labels-idx1", labels[part])):
            header = bytes([0, 0, 8, values.ndim]) + np.array(values.shape, ">u4").tobytes()
            (folder / f"{split}-{name}-ubyte").write_bytes(header + values.astype(np.uint8).tobytes())
    return folder
