"""Polls TAXII 2.1 collections. A cursor moves only once all that lies before it is stored."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec
import requests
import xxhash
from taxii2client.common import TokenAuth, _HTTPConnection
from taxii2client.exceptions import TAXIIServiceException
from taxii2client.v21 import ApiRoot, Collection, Server

from ..core.errors import InvalidInput, RingfenceError, Unavailable
from ..core.home import LOOPBACK_NAMES, Home, write_private
from .document import Document

PAGE = 1_000
_TIMEOUT_S = 60


class Feed(msgspec.Struct):
    """As it is kept among the home's secrets."""

    url: str
    user: str | None = None
    secret: str | None = None  # a password, or with no user a token
    cursors: dict[str, str] = {}

    def path(self, home: Home) -> Path:
        return home.folder("secrets") / f"taxii-{xxhash.xxh3_64_hexdigest(self.url.encode())}.json"


def known_feeds(home: Home) -> list[Feed]:
    return [
        msgspec.json.decode(path.read_bytes(), type=Feed)
        for path in sorted(home.folder("secrets").glob("taxii-*.json"))
    ]


def feed_at(home: Home, url: str, user: str | None, secret: str | None) -> Feed:
    parts = urlsplit(url := url.rstrip("/").removesuffix("/objects") + "/")
    if parts.scheme not in ("http", "https") or parts.username:
        raise InvalidInput("URL", "must begin with https://, and hold no log-in: use --user")
    feed = next((feed for feed in known_feeds(home) if feed.url == url), Feed(url))
    feed.user, feed.secret = user or feed.user, secret or feed.secret
    if feed.secret and parts.scheme == "http" and parts.hostname not in LOOPBACK_NAMES:
        raise InvalidInput("URL", "must begin with https://, or the log-in would travel in the clear")
    if feed.user and not feed.secret:
        raise InvalidInput("--user", "needs the password in RINGFENCE_TAXII_SECRET")
    return feed


def _collections(url: str, connection: Any) -> list[Any]:
    """Of a collection, an API root or a whole server. The log-in goes to no other host than the one that was named."""
    if "/collections/" in url and not url.endswith("/collections/"):
        return [Collection(url, connection)]
    url = url.removesuffix("collections/")
    roots: Any = Server(url, connection).api_roots if url.endswith("/taxii2/") else [ApiRoot(url, connection)]
    own: Any = [ApiRoot(root.url, connection) for root in roots if urlsplit(root.url)[:2] == urlsplit(url)[:2]]
    if len(own) < len(roots) and not own:
        raise RingfenceError(
            f"{url} lists its collections on another host. Poll one of: {', '.join(r.url for r in roots)}"
        )
    return [collection for root in own for collection in root.collections if collection.can_read]


def _pages(collection: Any, cursor: str | None, headers: dict[str, str]) -> Iterator[tuple[list[Any], str | None]]:
    filters: dict[str, Any] = {"added_after": cursor}
    before = None
    while True:
        headers.clear()
        envelope = collection.get_objects(limit=PAGE, **filters)
        if (objects := envelope.get("objects") or []) == before:
            raise RingfenceError(f"{collection.url} says that it has more, but sends the same page again")
        yield objects, (last := headers.get("x-taxii-date-added-last"))
        if not envelope.get("more") or not objects:
            return
        filters, before = (
            filters | {"next": envelope["next"]} if envelope.get("next") else {"added_after": last},
            objects,
        )


def poll(home: Home, feed: Feed, store: Callable[[Document], None]) -> None:
    token, headers = TokenAuth(feed.secret) if feed.secret and not feed.user else None, dict[str, str]()
    connection: Any = _HTTPConnection(feed.user, feed.secret if feed.user else None, version="2.1", auth=token)
    # The library sets no time limit, and drops the header that holds the cursor.
    connection.session.request = partial(connection.session.request, timeout=_TIMEOUT_S)
    connection.session.hooks["response"].append(lambda response, **_: headers.update(response.headers.lower_items()))
    try:
        for collection in _collections(feed.url, connection):
            cursor, name = feed.cursors.get(collection.url), f"{collection.title}"[:200].replace("/", " ")
            for objects, last in _pages(collection, cursor, headers):
                if objects:
                    store(
                        Document(
                            name=name,
                            content=json.dumps({"objects": objects}).encode(),
                            source=urlsplit(feed.url).netloc,
                        )
                    )
                    cursor = last or cursor
            feed.cursors |= {collection.url: cursor} if cursor else {}
            write_private(feed.path(home), msgspec.json.encode(feed))
    except requests.HTTPError as error:
        raise RingfenceError(f"The TAXII server refused: {error}") from None
    except (requests.RequestException, TAXIIServiceException) as error:
        raise Unavailable(f"{feed.url} did not answer as a TAXII 2.1 server: {error}") from None
    finally:
        connection.close()
