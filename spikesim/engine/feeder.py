"""What connections and drives have in common: each adds to one inbox, and threads can share it."""

from collections.abc import Sequence
from typing import Self

from spikesim.engine.inbox import Inbox
from spikesim.native import Struct


class Feeder(Struct):
    inbox: Inbox
    operations: int  # synapses that a spike has crossed

    def restart(self, start: int) -> None:
        """Begin a simulation at `start`."""

    def reserve(self) -> None:
        """Make room for what the next turn may bring."""

    def share(self, inbox: Inbox) -> Self:
        """A copy for the thread that looks after the slots of `inbox`."""
        return self.sibling(inbox=inbox)

    def take_counts(self, copies: Sequence[Self]) -> None:
        """Follow the copies, after each turn."""
        for copy in copies:
            self.operations, copy.operations = self.operations + copy.operations, 0

    def take_over(self, copy: Self) -> None:
        """Go on from where the copies have all come to."""
