"""What a run tells its caller as it goes."""


class Progress:
    """Shows nothing. Subclass it to display a run."""

    def begin(self, phase: str) -> None:
        pass

    def advance(self, share: float, documents: int) -> None:
        """`share` of the phase is done (0 to 1), and `documents` have gone by in it."""

    def compiling(self) -> None:
        """A kernel has been compiling for a while, as happens on a machine's first run."""
