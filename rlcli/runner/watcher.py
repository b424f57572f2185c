"""How work tells whoever is waiting for it how far it has come."""


class Watcher:
    """Ignores everything. The command line has one that draws."""

    def say(self, text: str) -> None:
        """A fact about the work that is about to start."""

    def begin(self, stage: str, total: int, unit: str) -> None:
        """A new stage, with so many units of work."""

    def advance(self, amount: float) -> None:
        """More units are done. May be called from any thread."""
