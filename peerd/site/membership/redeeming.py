"""The side of joining at the member that a token names. It alone redeems that token, so the token works once."""

from peerd.errors import BadMessageError, Code, InputError, PeerdError
from peerd.records.members import Application, Offer
from peerd.site.config.home import Home
from peerd.site.identity import keys
from peerd.site.identity.addresses import Address
from peerd.site.identity.cards import Card, CardRole
from peerd.site.membership.ledger import AnalystInvitation, Ledger, editing
from peerd.site.membership.news import lacking
from peerd.site.membership.statements import Kind, Statement, claim

_ASK_AGAIN = "Ask for a new one."


def redeem(home: Home, token_certificate: str, application: Application, joins: bool) -> Offer:
    """Unless it `joins`, the newcomer only looks."""
    with editing(home) as ledger:
        for analyst in ledger.analysts:
            if analyst.certificate == token_certificate:
                return _redeem_analyst(ledger, analyst, application, joins)
        for invitation in ledger.history.of_kind(Kind.INVITE):
            if (invitation.certificate, invitation.subject) == (token_certificate, ledger.own):
                return _redeem_member(ledger, invitation, application, joins)
    raise _refusal("has been withdrawn")


def _redeem_member(ledger: Ledger, invitation: Statement, application: Application, joins: bool) -> Offer:
    card, roll = _card(invitation.id, invitation.card, application), ledger.roll
    used = [one for one in ledger.history.of_kind(Kind.ADMIT) if one.subject == invitation.id]
    if any(one.certificate != card.certificate or not roll.by_id(one.key_id) for one in used):
        raise _refusal("has been used")
    if used and used[0].card != card:
        how = f"with --address {used[0].place}" if used[0].place else "without --address"
        raise InputError(f"this join was begun {how}. Repeat it in the same way.")
    if not used:
        if not roll.stands(invitation) or ledger.removal:
            raise _refusal("has been withdrawn, or whoever made it is no longer a member")
        if card.name in roll.members or roll.holder_of(keys.key_id(card.certificate)):
            raise _refusal(f"is for the name {card.name}, and that name or this key is taken")
        if joins:
            ledger.say(Statement.about(Kind.ADMIT, card, invitation.id, application.token_proof))
    return Offer(lacking(ledger.history, application.have))


def _redeem_analyst(ledger: Ledger, invitation: AnalystInvitation, application: Application, joins: bool) -> Offer:
    home, card = ledger.home, _card("", invitation.card, application)
    if invitation.used_by and (invitation.used_by != card.certificate or card.name not in home.trusted()):
        raise _refusal("has been used")
    if joins:
        home.add_trusted([card])
        invitation.used_by = card.certificate
    members = [one for one in (home.card(), *home.trusted().values()) if one.role is not CardRole.ANALYST]
    return Offer(sharing=home.settings().policy.sharing, members=list(map(str, members)))


def _card(invitation: str, offered: Card, application: Application) -> Card:
    if offered.expired:
        raise _refusal("has expired")
    address = Address.read_public(application.address, "--address") if application.address else None
    card = Card(offered.name, address, application.certificate, offered.role)
    proofs = (offered.certificate, application.token_proof), (card.certificate, application.key_proof)
    is_signed = all(keys.has_signed(signer, proof, *claim(invitation, card)) for signer, proof in proofs)
    if not is_signed or keys.canonical(card.certificate) != card.certificate or card.certificate == offered.certificate:
        raise BadMessageError("the application is not signed by the token's key and by a new one")
    if invalidity := card.invalidity():
        raise InputError(f"the new certificate {invalidity}.")
    return card


def _refusal(what: str) -> PeerdError:
    return PeerdError(f"this token {what}. {_ASK_AGAIN}", code=Code.NOT_TRUSTED)
