"""Whether to act on a prediction now, for one user or many."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated

import msgspec

from streamproc.service.backend import UnavailableError
from streamproc.service.decisions import Decision, Terms, decisions, held
from streamproc.service.runtime import wall_time
from streamproc.service.shard import Shard
from streamproc.web.routes import Call, Route

MOST_USERS = 10_000
_BYTES_PER_USER = 400
# So many can be rebuilt from their logs in a few milliseconds.
_USERS_A_TURN = 48


class Question(Terms, kw_only=True):
    """Many users, on the same terms."""

    users: Annotated[list[str | int], msgspec.Meta(max_length=MOST_USERS)]


class Decisions(msgspec.Struct):
    """One for each user, in the order asked."""

    decisions: list[Decision]


_QUESTION = msgspec.json.Decoder(Question)


async def get_gate(call: Call) -> Decision:
    """Whether to act on a user's prediction now.

    An unknown user, or one whose estimate has expired, gets `hold`.
    """
    [decision] = _decide(call, call.shard, [call.user], call.query).values()
    return decision


async def post_gate(call: Call) -> Decisions:
    """The same for many users.

    Those whose worker cannot answer just now get `hold`, with the reason `unavailable`.
    """
    return Decisions(await answer(call, await call.json(_QUESTION, MOST_USERS * _BYTES_PER_USER)))


async def answer(call: Call, question: Question) -> list[Decision]:
    """Each user's decision, from whichever worker has that user."""
    users = [call.kept_id(str(user)) for user in question.users]
    by_owner: dict[Shard | str, list[str]] = defaultdict(list)
    for user in dict.fromkeys(users):
        try:
            by_owner[call.locate(user)].append(user)
        except UnavailableError:
            continue
    found: dict[str, Decision] = {}

    async def ask(owner: Shard | str, theirs: list[str]) -> None:
        if isinstance(owner, str):
            body = msgspec.json.encode(msgspec.structs.replace(question, users=theirs))
            reply = await call.peers.ask(owner, "/v1/gate", Decisions, body)
            found.update((each.user, each) for each in (reply.decisions if reply else ()))
            return
        for start in range(0, len(theirs), _USERS_A_TURN):
            if start:
                await call.backend.runtime.give_way()
            if owner in call.backend.shards():
                found.update(_decide(call, owner, theirs[start : start + _USERS_A_TURN], question))

    await asyncio.gather(*(ask(owner, theirs) for owner, theirs in by_owner.items()))
    task = question.task or call.settings.tasks[0]
    return [found.get(user) or held(user, task, "unavailable") for user in users]


def _decide(call: Call, shard: Shard, users: Sequence[str], terms: Terms) -> dict[str, Decision]:
    made = decisions(shard.engine, users, terms, wall_time())
    call.backend.runtime.metrics.decisions.update((each.gate, each.reason) for each in made.values())
    return made


_BAD_QUESTION = {400: "The body is not valid.", 413: "The body is too large."}
ROUTES = [
    Route("GET", "/v1/users/{user}/gate", get_gate, "read", Decision, query=Terms),
    Route("POST", "/v1/gate", post_gate, "read", Decisions, Question, refusals=_BAD_QUESTION),
]
