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
    port: int  # the first of as many as its framework asks for, which are free on every member

    @property
    def shares_a_network(self) -> bool:
        return len({member.address for member in self.members}) == 1

    @property
    def index(self) -> int:
        """Within its role."""
        role = self.members[self.rank].role
        return sum(member.role == role for member in self.members[: self.rank])
