"""An exact, event-driven spiking-network simulator."""

from pkgutil import extend_path

# Without this, a prompt opened in a checkout hides the installed `models`, `learning` and `io`.
__path__ = extend_path(__path__, __name__)

from spikesim.errors import FormatError, InputError, RunError, SpikesimError
from spikesim.events import Events
from spikesim.spikes import Raster, Spikes
from spikesim.units import ms, second, us
from spikesim.version import __version__
