"""The host's lockstep merge of score reports (docs/protocol.md)."""
from collections import deque

QUEUE_ROOM = 32
SCORE = ("Achieves", "Combos", "MissNums", "Miss", "GameOvers", "FullCombos")


def blank_report() -> dict:
    return {"IpAddress": 0, "Count": 0, "IsValids": [False] * 2, "Achieves": [0, 0], "Combos": [0, 0],
            "MissNums": [0, 0], "Miss": [False] * 2, "GameOvers": [False] * 2, "FullCombos": [0, 0]}


def ranks(achievements: list[int]) -> list[int]:
    return [1 + sum(other > mine for other in achievements) for mine in achievements]


class Merge:
    def __init__(self, addresses: list[int], previous: "Merge | None" = None) -> None:
        self.addresses = addresses
        self.queues: list[deque] = [deque() for _ in addresses]
        self.latest = [blank_report() for _ in addresses]
        self.finished = [False for _ in addresses]
        self.history: deque = deque(maxlen=10)
        self.rounds = self.chain = self.chain_miss = self.max_chain = self.lost = 0
        if previous:
            self.history, self.rounds = previous.history, previous.rounds

    def add(self, member: int, report: dict) -> None:
        if len(self.queues[member]) < QUEUE_ROOM:
            self.queues[member].append(report)
        else:
            self.lost += 1

    def drained(self) -> bool:
        return all(self.finished) and not any(self.queues)

    def round(self) -> bool:
        """Runs one round if every unfinished member has a report queued."""
        if self.drained() or any(not queue and not done for queue, done in zip(self.queues, self.finished)):
            return False
        lowest = min(queue[0]["Count"] for queue in self.queues if queue)
        used = []
        for member, queue in enumerate(self.queues):
            if queue and queue[0]["Count"] == lowest:
                self.latest[member] = queue.popleft()
                used.append(self.latest[member])
        if sum(sum(r["IsValids"]) for r in self.latest if not any(r["GameOvers"])) < 2:
            self.chain, used = 0, []
        for report, seat in [(r, s) for r in used for s in (0, 1) if r["IsValids"][s]]:
            if report["Miss"][seat]:
                self.chain, self.chain_miss = 0, self.chain_miss + 1
            self.chain += report["Combos"][seat]
            self.max_chain = max(self.max_chain, self.chain)
        self.rounds += 1
        self.history.append({"PacketNo": self.rounds, "Chain": self.chain})
        return True

    def info(self, final: bool) -> dict:
        rank = ranks([score for report in self.latest for score in report["Achieves"]])
        members = [{"IpAddress": address, "IsActive": True, "Rankings": rank[2 * i:2 * i + 2]}
                   | {name: report[name] for name in SCORE}
                   for i, (address, report) in enumerate(zip(self.addresses, self.latest))]
        clean = not self.chain_miss and not any(any(r["MissNums"] + r["GameOvers"]) for r in self.latest)
        full_combos = sum(kind != 0 for report in self.latest for kind in report["FullCombos"])
        unused = [{"PacketNo": 0, "Chain": 0}] * (10 - len(self.history))
        return {"Member": members, "ChainHistory": list(self.history) + unused, "Chain": self.chain,
                "ChainMiss": self.chain_miss, "MaxChain": self.max_chain, "CalcStatus": int(final),
                "IsFullChain": final and clean and full_combos == len(members)}
