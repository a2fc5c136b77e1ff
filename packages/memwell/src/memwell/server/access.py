"""Who is calling, and whose memory they get."""

from collections.abc import Sequence
from dataclasses import dataclass

from starlette.exceptions import HTTPException
from starlette.requests import Request

from integrations_common import Admin, Memory
from integrations_common.contract import limits
from integrations_common.contract.errors import InvalidInput
from integrations_common.contract.types import Scope
from memwell.engine.backend import Engine
from memwell.store import tokens
from memwell.store.tokens import Token


@dataclass(frozen=True, slots=True)
class Access:
    engine: Engine
    redact: bool = True

    def token(self, digest: str) -> Token:
        """Look the token up afresh, so that revoking it takes effect at once on every server."""
        token = tokens.find(self.engine.db, digest)
        if token is None:
            raise _unauthorized("This server does not know the token.")
        if token.revoked_at:
            raise _unauthorized("The token was revoked.")
        return token

    def memory(
        self,
        token: Token,
        user_id: str | None,
        tenant_id: str | None,
        namespace: str | None = None,
        shared: Sequence[str] = (),
    ) -> Memory:
        """Open the memory that a request names, or else the token's own."""
        scope = token.scope
        if user_id is not None or tenant_id is not None or scope is None:
            scope = _named(user_id, tenant_id)
        if token.scope not in (None, scope):
            raise HTTPException(403, "The token is for another user or tenant.")
        if namespace is not None:
            limits.check_id("namespace", namespace)
        if len(shared) > limits.SHARED_MEMORIES:
            raise InvalidInput(f"shared names at most {limits.SHARED_MEMORIES} users.")
        for other in shared:
            limits.check_id("A shared user's id", other)
            if token.scope and other not in (scope.user_id, *token.shared):
                raise HTTPException(
                    403,
                    f"The token may not read the shared memory {other!r}. Make one that may, with "
                    "`memwell token create --shared`.",
                )
        return Memory(
            scope.user_id,
            self.engine,
            tenant_id=scope.tenant_id,
            namespace=namespace,
            shared=shared,
            on_error="raise",
            redact=self.redact,
        )

    def admin(self, token: Token) -> Admin:
        if token.scope is not None:
            raise HTTPException(403, "Only a service token may list or change many users.")
        return Admin(self.engine)


def bearer_digest(request: Request) -> str:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise _unauthorized("Send a token, as `Authorization: Bearer TOKEN`.")
    return tokens.digest_of(secret.strip())


def _named(user_id: str | None, tenant_id: str | None) -> Scope:
    if user_id is None:
        raise InvalidInput("user_id is missing. A service token, or a tenant_id, needs one.")
    if tenant_id is not None:
        limits.check_id("tenant_id", tenant_id)
    return Scope(limits.check_id("user_id", user_id), tenant_id)


def _unauthorized(message: str) -> HTTPException:
    return HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
