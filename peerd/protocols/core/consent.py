"""What a private round asks each site before it opens anything: may these baskets be read?"""

from collections.abc import Sequence
from dataclasses import dataclass

from peerd.errors import PeerdError

MAX_COHORTS_OFFERED = 64


@dataclass(frozen=True)
class Votes:
    """One site's are secret. The sites learn only the joint votes, of which each is true if all sites' are."""

    same_baskets: Sequence[bool] = ()
    """For each cohort that the starter offers: the round would read exactly what that one did."""
    unread: bool = True
    """It selects by whole days only, and no round has read those days or their baskets."""
    approved: bool = False
    approved_baskets: bool = False
    """It is approved, and the baskets are as they were then."""
    not_rejected: bool = True
    meets_policy: bool = True
    """False where the policy wants every round approved, and this one is not."""


class Consent:
    """This one agrees to every round, as an open site and a throw-away one do."""

    def cohorts(self) -> Sequence[int]:
        """At the starter: the 32-bit ids of the earlier cohorts that this round may repeat."""
        return ()

    def vote(self, least_group: int, cohorts: Sequence[int], /) -> Votes:
        return Votes([False] * len(cohorts))

    def settle(self, joint: Votes) -> PeerdError | None:
        """Records the cohort, or the request for approval. Returns why the round must end here, if it must."""
        return None
