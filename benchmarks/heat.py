"""A short heat that finds the fastest peer and its best settings, so that the rounds need no others."""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from harness import PEERS
from rivals import ALLOCATORS, Peer, Rival, Work, cache_for, digest

# Shares of the leader's best figure. They are generous, because a few turns on a shared machine say little.
GETS_SECOND_TURN = 0.4
REACHES_ROUNDS = 0.75
# More than any peer takes, beside gradmark.
ROOM_BYTES = 8 << 30


def available_bytes() -> int:
    return 1024 * int(Path("/proc/meminfo").read_text(encoding="utf-8").split("MemAvailable:")[1].split()[0])


class Heat:
    def __init__(self, work: Work) -> None:
        self.work = work
        self.figures: dict[Peer, list[float]] = {}
        self.peers: list[Peer] = []

    def best(self, peer: Peer) -> float:
        # Whatever disturbs a turn only slows it.
        return max(self.figures[peer])

    def within(self, share: float) -> list[Peer]:
        """The fastest first."""
        ranked = sorted(self.figures, key=self.best, reverse=True)
        return [peer for peer in ranked if self.best(peer) >= share * self.best(ranked[0])]

    def keep_only(self, kept: Sequence[Peer]) -> None:
        for peer in self.peers:
            if peer not in kept:
                peer.close()

    def add(self, rival: Rival, allocator: str, warmup: int) -> Peer:
        self.peers.append(Peer(rival, allocator, self.work, warmup))
        return self.peers[-1]

    def turn(self, peer: Peer) -> None:
        leaders = self.within(GETS_SECOND_TURN)
        # A peer that is closed starts again if it is needed.
        for other in reversed(leaders):
            if other is not peer and available_bytes() < ROOM_BYTES:
                other.close()
        # The second added covers a peer's slow early steps where a whole turn is short.
        patience = 4 * self.work.samples() / self.best(leaders[0]) + 1 if leaders else None
        try:
            figure = peer.rate(patience if peer.rival.keeps_to_steps else None)
        except TimeoutError:
            print(f"  heat: {peer.name} stopped, at under a quarter of the leader's rate", file=sys.stderr)
            return
        except RuntimeError as failure:
            # As OpenVINO does with jemalloc.
            if not any(other.rival == peer.rival for other in self.figures):
                raise
            print(f"  heat: {str(failure).splitlines()[0]} so that allocator is out", file=sys.stderr)
            peer.close()
            return
        self.figures.setdefault(peer, []).append(figure)
        print(f"  heat: {peer.name} {figure:.4g}", file=sys.stderr)
        self.keep_only(self.within(GETS_SECOND_TURN))

    def run(self, rivals: Sequence[Rival], allocators: Sequence[str]) -> list[Peer]:
        """Two turns for the rivals with the first allocator, and for the leader with each of the others."""
        for rival in rivals:
            self.turn(self.add(rival, allocators[0], warmup=1))
        for peer in reversed(self.within(GETS_SECOND_TURN)):
            self.turn(peer)
        leader = self.within(1)[0].rival
        self.keep_only(self.within(REACHES_ROUNDS))
        for allocator in allocators[1:]:
            self.turn(peer := self.add(leader, allocator, warmup=1))
            if peer in self.figures:
                self.turn(peer)
        winners: dict[Rival, Peer] = {}
        for peer in self.within(REACHES_ROUNDS):
            winners.setdefault(peer.rival, peer)
        return list(winners.values())[:3]


@contextmanager
def fastest(work: Work, rivals: Sequence[Rival], allocators: Sequence[str], redo: bool) -> Iterator[list[Peer]]:
    """Gives the heat's winner, warm, and up to two that are close. The outcome is remembered."""
    sources = [file.read_bytes() for file in sorted(PEERS.glob("*.py"))]
    file = cache_for(work) / f"heat-{digest(work, rivals, [ALLOCATORS[name] for name in allocators], sources)}.json"
    heat = Heat(work)
    try:
        if file.exists() and not redo:
            outcome = json.loads(file.read_text(encoding="utf-8"))
            print(f"  an earlier heat (--redo-heats runs it again): {outcome['figures']}", file=sys.stderr)
            named = {rival.name: rival for rival in rivals}
            winners = [heat.add(named[name], allocator, warmup=2) for name, allocator in outcome["winners"]]
        else:
            winners = heat.run(rivals, allocators)
            outcome = {
                "figures": ", ".join(f"{peer.name} {heat.best(peer):.4g}" for peer in heat.within(0)),
                "winners": [(peer.rival.name, peer.allocator) for peer in winners],
            }
            file.with_suffix(".part").write_text(json.dumps(outcome), encoding="utf-8")
            file.with_suffix(".part").replace(file)
        heat.keep_only(winners)
        for peer in winners:
            peer.start()
        yield winners
    finally:
        heat.keep_only([])
