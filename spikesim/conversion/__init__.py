"""Networks from other tools: trained ReLU networks, and the linear steps that NIR graphs share with them."""

from spikesim.conversion.ann import AvgPool2d, BatchNorm, Bias, ReLU, convert_ann, run_ann

__all__ = ["AvgPool2d", "BatchNorm", "Bias", "ReLU", "convert_ann", "run_ann"]
