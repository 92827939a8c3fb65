"""Event-camera recordings, whole or in chunks. Each format has a file here; `formats` chooses among them."""

from spikesim.io.recordings.options import ReadOptions
from spikesim.io.recordings.recording import Recording, open_events, read_events

__all__ = ["ReadOptions", "Recording", "open_events", "read_events"]
