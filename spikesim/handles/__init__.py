"""What a window rule works with: a batch's reports, a handle on each connection, and descent on their weights."""

from spikesim.handles.batch import Batch, Layer
from spikesim.handles.connections import Gradient, Handle, handle_of
from spikesim.handles.descent import Descent

__all__ = ["Batch", "Descent", "Gradient", "Handle", "Layer", "handle_of"]
