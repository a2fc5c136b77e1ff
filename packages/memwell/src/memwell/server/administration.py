"""The calls of `Admin`, under `/v1`. They need a service token."""

from integrations_common import Admin
from integrations_common.backends.memwell_http import wire
from memwell.server.routes import Routes

routes = Routes("Administration", lambda access, token, _: access.admin(token))


@routes.post("/v1/users")
def users(admin: Admin, body: wire.ListUsers) -> wire.Users:
    """Get one page of users, with their counts. Pass its `next` as `after` for the following."""
    page = admin.user_page(body.tenant_id, user_id=body.user_id, after=body.after, limit=body.limit)
    return wire.Users(users=list(page.users), next=page.next)


@routes.post("/v1/erase_tenant")
def erase_tenant(admin: Admin, body: wire.EraseTenant) -> wire.Deleted:
    """Erase each of a tenant's users, and count them. Their tokens stay valid."""
    return wire.Deleted(deleted=admin.erase_tenant(body.tenant_id))


@routes.post("/v1/expire")
def expire(admin: Admin, body: wire.Expire) -> wire.Deleted:
    """Delete older turns and notes with all that came of them but pinned facts, and count them."""
    return wire.Deleted(deleted=admin.expire(body.before, body.tenant_id))
