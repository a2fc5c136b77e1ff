"""Adding what other users share, such as a handbook, to a user's own recall."""

from collections.abc import Callable
from dataclasses import replace

from integrations_common.contract.types import Hit, Query, Recollection, Scope


def with_shared(
    own: Recollection, scope: Scope, query: Query, find: Callable[[Scope, Query], Recollection]
) -> Recollection:
    """Search each shared memory separately, and keep the best hits across all the memories.

    A shared memory gives only hits and their links. Its facts never enter the user's persona.
    """
    if not query.shared:
        return own
    hits, links = list(own.hits), list(own.links)
    asked = replace(query, text=own.searched or query.text)
    asked = replace(asked, conversation_id=None, exclude=frozenset(), shared=())
    for name in query.shared:
        found = find(Scope(name, scope.tenant_id), asked)
        hits += [_marked(hit, name) for hit in found.hits]
        links += [replace(link, hit=_marked(link.hit, name)) for link in found.links]
    best = sorted(hits, key=lambda hit: -hit.score)[: query.limit]
    dropped = {hit.id for hit in hits} - {hit.id for hit in best} - {f.id for f in own.standing}
    kept = (link for link in links if link.to not in dropped)
    return replace(own, hits=tuple(best), links=tuple(kept))


def _marked(hit: Hit, name: str) -> Hit:
    outdated = (replace(old, now=old.now and replace(old.now, shared=name)) for old in hit.outdated)
    return replace(hit, shared=name, outdated=tuple(outdated))
