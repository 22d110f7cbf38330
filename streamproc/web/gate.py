"""Whether to act on a prediction now, for one user or many."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated

import msgspec
from aiohttp import web

from streamproc.service.backend import Backend, UnavailableError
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


class _Desk:
    """Answers single questions that come in one pass of the event loop together, at about the cost of one."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._waiting: dict[tuple[Shard, str], list[tuple[str, Terms, asyncio.Future[Decision]]]] = {}

    def ask(self, shard: Shard, task: str, user: str, terms: Terms) -> asyncio.Future[Decision]:
        loop = asyncio.get_running_loop()
        if (shard, task) not in self._waiting:
            loop.call_soon(self._answer, shard, task)
        self._waiting.setdefault((shard, task), []).append((user, terms, reply := loop.create_future()))
        if len(self._waiting[shard, task]) == _USERS_A_TURN:
            self._answer(shard, task)
        return reply

    def _answer(self, shard: Shard, task: str) -> None:
        if waiting := [each for each in self._waiting.pop((shard, task), ()) if not each[-1].cancelled()]:
            users, terms, replies = zip(*waiting, strict=True)
            try:
                if shard not in self._backend.shards():
                    raise UnavailableError("this user is moving between workers")
                made = _decide(self._backend, shard, task, users, terms)
            except Exception as error:
                for reply in replies:
                    reply.set_exception(error)
            else:
                for reply, decision in zip(replies, made, strict=True):
                    reply.set_result(decision)


_QUESTION = msgspec.json.Decoder(Question)
_DESK = web.AppKey("desk", _Desk)


def install(app: web.Application, backend: Backend) -> None:
    """Give the single form its desk."""
    app[_DESK] = _Desk(backend)


async def get_gate(call: Call) -> Decision:
    """Whether to act on a user's prediction now.

    An unknown user, or one whose estimate has expired, gets `hold`.
    """
    task = call.query.task or call.settings.tasks[0]
    return await call.request.app[_DESK].ask(call.shard, task, call.user, call.query)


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
    task = question.task or call.settings.tasks[0]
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
                some = theirs[start : start + _USERS_A_TURN]
                made = _decide(call.backend, owner, task, some, [question] * len(some))
                found.update(zip(some, made, strict=True))

    await asyncio.gather(*(ask(owner, theirs) for owner, theirs in by_owner.items()))
    return [found.get(user) or held(user, task, "unavailable") for user in users]


def _decide(
    backend: Backend, shard: Shard, task: str, users: Sequence[str], terms: Sequence[Terms]
) -> list[Decision]:
    made = decisions(shard.engine, task, users, terms, wall_time())
    backend.runtime.hurry()
    backend.runtime.metrics.decisions.update((each.gate, each.reason) for each in made)
    return made


_BAD_QUESTION = {400: "The body is not valid.", 413: "The body is too large."}
ROUTES = [
    Route("GET", "/v1/users/{user}/gate", get_gate, "read", Decision, query=Terms),
    Route("POST", "/v1/gate", post_gate, "read", Decisions, Question, refusals=_BAD_QUESTION),
]
