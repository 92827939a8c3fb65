"""The errors a user can cause. The command line prints each as one line."""


class SpikesimError(Exception):
    """Base of every error that spikesim raises on purpose."""


class InputError(SpikesimError, ValueError):
    """An argument, a network or an input that cannot be right."""


class UnitError(InputError, TypeError):
    """A duration given without its unit."""


class FormatError(InputError):
    """A file that is damaged, ambiguous or of a kind we do not read."""


class RunError(SpikesimError, RuntimeError):
    """A simulation or a training run that cannot go on."""
