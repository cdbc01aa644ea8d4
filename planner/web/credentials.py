"""Reading and setting the credentials of a request: the token, and the technician's and the panellist's cookies."""

from hmac import compare_digest

from starlette.requests import Request
from starlette.responses import Response

from planner.web.context import get_context

TOKEN_PARAMETER = "token"
# A booth stays signed in although its browser is closed. The server decides when a credential expires.
PANELLIST_COOKIE_SECONDS = 365 * 24 * 3600


def get_client_address(request: Request) -> str:
    """Return the IP address of the sender of `request`."""
    return request.client.host if request.client else ""


def is_token(request: Request, value: str) -> bool:
    """Return whether `value` is the token of the server that received `request`."""
    return _is_equal_secret(value, get_context(request).token)


def has_bearer_token(request: Request) -> bool:
    """Return whether `request` has the token in its Authorization header."""
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and is_token(request, value.strip())


def get_technician_cookie(request: Request) -> str:
    """Return the technician's cookie in `request`, unverified; "" if there is none."""
    return request.cookies.get(_get_cookie_name(request, "technician"), "")


def get_panellist_cookie(request: Request) -> str:
    """Return the panellist's cookie in `request`, unverified; "" if there is none."""
    return request.cookies.get(_get_cookie_name(request, "panellist"), "")


def is_technician(request: Request) -> bool:
    """Return whether `request` has the token, or the cookie that this run of the server gave in exchange for it."""
    expected_cookie = get_context(request).technician_credential
    return has_bearer_token(request) or _is_equal_secret(get_technician_cookie(request), expected_cookie)


def set_technician_cookie(request: Request, response: Response) -> None:
    """Make `response` sign the sender of `request` in as the technician, until the browser or the server stops."""
    credential = get_context(request).technician_credential
    response.set_cookie(_get_cookie_name(request, "technician"), credential, httponly=True, samesite="lax")


def set_panellist_cookie(request: Request, response: Response, credential: str) -> None:
    """Make `response` sign the sender of `request` in with `credential`."""
    name = _get_cookie_name(request, "panellist")
    response.set_cookie(name, credential, max_age=PANELLIST_COOKIE_SECONDS, httponly=True, samesite="lax")


def delete_cookies(request: Request, response: Response, *roles: str) -> None:
    """Make `response` sign the sender of `request` out of `roles`, each "technician" or "panellist"."""
    for role in roles:
        response.delete_cookie(_get_cookie_name(request, role), httponly=True)


def _get_cookie_name(request: Request, role: str) -> str:
    return f"{get_context(request).cookie_prefix}-{role}"


def _is_equal_secret(value: str, secret: str) -> bool:
    return compare_digest(value.encode(errors="replace"), secret.encode())
