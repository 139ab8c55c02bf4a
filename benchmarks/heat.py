"""A short heat that finds the fastest peer and its best settings, so that the rounds need no others."""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from harness import PEERS
from rivals import ALLOCATORS, Peer, Rival, Work, cache_for, digest

# Shares of the leader's best figure. The first is generous, because one turn on a shared machine says little.
GETS_MORE_TURNS = 0.75
REACHES_ROUNDS = 0.95
TURNS = 3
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
        leaders = self.within(GETS_MORE_TURNS)
        # A peer that is closed starts again if it is needed.
        for other in reversed(leaders):
            if other is not peer and available_bytes() < ROOM_BYTES:
                other.close()
        # The second added covers a peer's slow early steps where a whole turn is short.
        patience = 2 * self.work.batch * self.work.steps / self.best(leaders[0]) + 1 if leaders else None
        try:
            figure = peer.rate(patience if peer.rival.keeps_to_steps else None)
        except TimeoutError:
            print(f"  heat: {peer.name} stopped, at under half of the leader's rate", file=sys.stderr)
            return
        self.figures.setdefault(peer, []).append(figure)
        print(f"  heat: {peer.name} {figure:.4g}", file=sys.stderr)
        self.keep_only(self.within(GETS_MORE_TURNS))

    def run(self, rivals: Sequence[Rival], allocators: Sequence[str]) -> list[Peer]:
        """All rivals with the first allocator and the leader with the others, then more turns for the close ones."""
        for rival in rivals:
            self.turn(self.add(rival, allocators[0], warmup=1))
        leader = self.within(1)[0].rival
        for allocator in allocators[1:]:
            self.turn(self.add(leader, allocator, warmup=1))
        for turn in range(1, TURNS):
            # The last turn is only for those that are still hard to tell apart.
            close = self.within(GETS_MORE_TURNS if turn == 1 else (GETS_MORE_TURNS + REACHES_ROUNDS) / 2)
            for peer in reversed(close) if len(close) > 1 else ():
                self.turn(peer)
        winners: dict[Rival, Peer] = {}
        for peer in self.within(REACHES_ROUNDS):
            winners.setdefault(peer.rival, peer)
        return list(winners.values())[:2]


@contextmanager
def fastest(work: Work, rivals: Sequence[Rival], allocators: Sequence[str], redo: bool) -> Iterator[list[Peer]]:
    """Gives the heat's winner, warm, and the runner-up if it is close. The outcome is remembered."""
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
