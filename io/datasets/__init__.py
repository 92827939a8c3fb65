"""Public data sets, by name."""

from spikesim.dataset import Dataset, as_dataset
from spikesim.io.datasets.catalogue import DATASET_NAMES, load_dataset

__all__ = ["DATASET_NAMES", "Dataset", "as_dataset", "load_dataset"]
