"""Who the members are. That depends on which statements a site holds, and never on the order in which they came."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from peerd.site.identity.cards import Card, CardRole
from peerd.site.membership.history import History
from peerd.site.membership.statements import Kind, Statement


@dataclass(frozen=True)
class Member:
    id: str
    card: Card
    admission: Statement
    keys: Sequence[Statement]
    """What brought in each key that it has had, the present one last."""
    staged: Statement | None
    is_ready: bool

    @property
    def by_hand(self) -> bool:
        """It was trusted by its card, so it neither makes statements nor heeds them."""
        return self.admission.kind is Kind.ADMIT and not self.admission.subject


@dataclass(frozen=True)
class Former:
    member: Member
    cause: Statement
    why: str
    """In words that follow its name."""


class Roll:
    def __init__(self, history: History, heeded: Collection[str] | None = None) -> None:
        """Where keys need approval, a statement can put a member out only if it, or its signer, is `heeded`."""
        self._history, self._heeded = history, heeded
        self._switches: dict[str, list[Statement]] = {}
        self._rivals: dict[str, Statement] = {}
        self._authentic = {one.id for author in history.chains for one in self._follow_keys(author)}
        self._entries = [one for one in history.of_kind(Kind.INVITE, Kind.ADMIT) if one.id in self._authentic]
        removals = [one for one in history.of_kind(Kind.REMOVE) if one.id in self._authentic and self._heeds(one)]
        self._seen = {one.id: history.up_to(one.seen) for one in removals}
        self._removals = self._effective(removals)
        self.members: dict[str, Member] = {}
        """By name."""
        self.former: dict[str, Former] = {}
        """By id."""
        self.namesakes: dict[str, list[str]] = {}
        """The ids of those who would be members if another had not taken their name first."""
        self._counted = self._counting(self._removals)
        self._sort_out()

    def by_id(self, member_id: str) -> Member | None:
        return next((one for one in self.members.values() if one.id == member_id), None)

    def name_of(self, member_id: str) -> str:
        return self._everyone[member_id].card.name

    def inviter_of(self, member: Member) -> str:
        return self._history.statements.get(member.admission.subject, member.admission).author

    def stands(self, invitation: Statement) -> bool:
        """Whether it is not withdrawn, and its author is still a member."""
        return invitation.id in self._counted and self.by_id(invitation.author) is not None

    def holder_of(self, key_id: str) -> Member | None:
        """Former members too."""
        return next((one for one in self._everyone.values() if key_id in (key.key_id for key in one.keys)), None)

    def _heeds(self, statement: Statement) -> bool:
        return self._heeded is None or statement.signer in self._heeded or statement.id in self._heeded

    def _rank(self, admission: Statement) -> tuple[bool, int, str]:
        """Of two that claim one name or key, the lower has it."""
        return not self._heeds(admission), *_age(admission)

    def _follow_keys(self, author: str) -> list[Statement]:
        """Its statements, without those that a key signed after it was retired or before it was in use."""
        history, chain = self._history, self._history.chains[author]
        key, authentic, used = author, [], set()
        while key not in used:
            used.add(key)
            signed = [one for one in chain if one.signer == key]
            staged = {one.id for one in signed if one.kind is Kind.STAGE}
            switches = sorted((one for one in chain if one.kind is Kind.SWITCH and one.subject in staged), key=_age)
            for switch in switches:
                before = history.up_to(switch.after)
                signed = [one for one in signed if one.id in before]
            authentic += signed
            if len({one.signer for one in switches}) > 1:
                self._rivals[author] = max(switches, key=chain.index)
            elif switches:
                self._switches.setdefault(author, []).append(history.statements[switches[0].subject])
                key = switches[0].signer
        return authentic

    def _counting(self, removals: Iterable[Statement]) -> set[str]:
        """The statements that count if just these removals do."""
        history, allowed = self._history, set(self._authentic)
        for removal in removals:
            seen = self._seen[removal.id]
            allowed -= {removal.subject, *(one.id for one in history.chains.get(removal.subject, ()))} - seen
        admitted, counted = {history.statements[history.mesh].author}, {history.mesh}
        while new := [
            one
            for one in self._entries
            if one.id not in counted and one.id in allowed and one.author in admitted
            if one.kind is Kind.INVITE or not one.subject or one.subject in counted
        ]:
            counted.update(one.id for one in new)
            admitted.update(one.key_id for one in new if one.kind is Kind.ADMIT)
        others = (one for author in admitted for one in history.chains.get(author, ()) if one.kind is not Kind.ADMIT)
        return counted | {one.id for one in others if one.id in allowed}

    def _effective(self, removals: Sequence[Statement]) -> list[Statement]:
        """A removal counts unless one that counts voids it. Removals that void each other all count."""
        ids = {one.id for one in removals}
        voided = {one.id: ids - self._counting([one]) for one in removals}
        left = [one for one in removals if one.id not in voided[one.id]]
        effective: list[Statement] = []
        while left:
            open_ids = {one.id for one in left}
            reach = {one: _reachable(one, voided, open_ids) for one in open_ids}
            first = {one for one in open_ids if all(other in reach[one] for other in open_ids if one in reach[other])}
            effective += [one for one in left if one.id in first]
            counted = self._counting(effective)
            left = [one for one in left if one.id not in first and one.id in counted]
        return sorted(effective, key=_age)

    def _sort_out(self) -> None:
        admissions: dict[str, list[Statement]] = {}
        for one in sorted(self._history.of_kind(Kind.FOUND, Kind.ADMIT), key=self._rank):
            admissions.setdefault(one.key_id, []).append(one)
        self._everyone = {
            key: self._member([one for one in ones if one.id in self._counted] or ones)
            for key, ones in admissions.items()
        }
        holders: dict[str, Member] = {}
        for removal in reversed(self._removals):
            if member := self._everyone.get(removal.subject):
                why = f"was removed from the mesh by {self.name_of(removal.author)}"
                self.former[member.id] = Former(member, removal, why)
                holders |= {key.key_id: member for key in member.keys}
        for member in sorted(self._everyone.values(), key=lambda one: self._rank(one.admission)):
            if member.id in self.former:
                continue
            key_holder = next((holders[key.key_id] for key in member.keys if key.key_id in holders), None)
            if member.admission.id not in self._counted:
                order = list(self._history.statements)
                cause = max([member.admission, *self._removals], key=lambda one: order.index(one.id))
                why = "was admitted by a member that had been removed, or with a token that had been withdrawn"
            elif member.id in self._rivals:
                cause, why = self._rivals[member.id], "has switched to two different keys, so one may be stolen"
            elif key_holder:
                cause, why = member.admission, f"has a key that {key_holder.card.name} has had"
            elif namesake := self.members.get(member.card.name):
                cause, why = namesake.admission, "was invited twice, and the other joined first"
                self.namesakes.setdefault(member.card.name, []).append(member.id)
            else:
                self.members[member.card.name] = member
                holders |= {key.key_id: member for key in member.keys}
                continue
            self.former[member.id] = Former(member, cause, why)

    def _member(self, admissions: Sequence[Statement]) -> Member:
        first = admissions[0]
        chain = self._history.chains.get(first.key_id, [])
        keys = [first, *self._switches.get(first.key_id, ())]
        own = [one for one in chain if one.id in self._authentic]
        moves = [one for one in own if one.kind is Kind.MOVE and (one.place or first.role == CardRole.SITE)]
        moved = self._latest(moves)
        if not moved:
            # Its card was trusted again, which is how a site that makes no statements gets a new address.
            again = [one for one in admissions if one.role == first.role and self._heeds(one) and not first.subject]
            moved = again[-1] if again else first
        staged = self._latest([one for one in own if one.kind is Kind.STAGE and one.signer == keys[-1].key_id])
        card = replace(
            first.card,
            address=moved.place,
            certificate=keys[-1].certificate,
            next_certificate=staged.certificate if staged else "",
        )
        is_invited = first.role == CardRole.SITE and all(one.subject for one in admissions)
        is_ready = not is_invited or any(one.kind is Kind.READY for one in chain)
        return Member(first.key_id, card, first, keys, staged, is_ready)

    def _latest(self, statements: Sequence[Statement]) -> Statement | None:
        """By their chain, and by the clock only where that has forked."""
        earlier = self._history.up_to(before for one in statements for before in one.after)
        return max((one for one in statements if one.id not in earlier), key=_age, default=None)


def _age(statement: Statement) -> tuple[int, str]:
    return statement.time, statement.id


def _reachable(start: str, edges: dict[str, set[str]], among: set[str]) -> set[str]:
    found, left = {start}, [start]
    while left:
        new = (edges[left.pop()] & among) - found
        found |= new
        left += new
    return found
