"""The id under which a user is kept, and a record of the settings that stored ids and places depend on."""

import hashlib
import hmac
import json
import re
from collections.abc import Callable

from streamproc.ingest.areas import read_areas
from streamproc.ingest.ids import canonical
from streamproc.settings import Settings

_PREFIX = "p-"
_HEX_DIGITS = 32
_PSEUDONYM = re.compile(f"{_PREFIX}[0-9a-f]{{{_HEX_DIGITS}}}")


def pseudonymiser(key: str) -> Callable[[str], str]:
    """Gives 'p-' and the first half of an id's HMAC-SHA-256, which any system with the key can work out."""
    keyed = hmac.new(key.encode(errors="surrogateescape"), digestmod="sha256")

    def pseudonym(user: str) -> str:
        digest = keyed.copy()
        digest.update(user.encode(errors="surrogatepass"))
        return _PREFIX + digest.hexdigest()[:_HEX_DIGITS]

    return pseudonym


def kept_id(user: str, settings: Settings) -> str:
    """What intake makes of a user's id."""
    key = settings.pseudonym_key
    return pseudonymiser(key)(canonical(user)) if key else canonical(user)


def is_pseudonym(user: str) -> bool:
    """Whether an id has the form of a pseudonym."""
    return _PSEUDONYM.fullmatch(user) is not None


def fingerprint(settings: Settings) -> dict[str, str]:
    """The settings that name users and places, in a form that may be stored and shown."""
    areas = settings.areas and json.dumps(sorted(read_areas(settings.areas, settings.encoding).items()))
    # No user has an empty id, so this is nobody's pseudonym.
    key = settings.pseudonym_key and pseudonymiser(settings.pseudonym_key)("").removeprefix(_PREFIX)
    return {
        "grid": settings.grid,
        "areas": f"table {hashlib.sha256(areas.encode()).hexdigest()[:12]}" if areas else "none",
        "pseudonym_key": f"key {key[:12]}" if key else "none",
    }
