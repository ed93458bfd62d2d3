from dataclasses import dataclass


@dataclass(frozen=True)
class Member:
    role: str
    address: str
    cards: int


@dataclass(frozen=True)
class Gang:
    """An attempt's replicas, as one of them sees them."""

    members: tuple[Member, ...]  # by rank
    rank: int
    port: int  # free on the first member

    @property
    def shares_a_network(self) -> bool:
        return len({member.address for member in self.members}) == 1
