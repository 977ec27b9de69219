"""A remote's address can hold a password or a token."""

import re

_IN_ADDRESS = re.compile(r"\b([a-z][a-z0-9+.-]{0,30})://(?:([^/\s]*)@)?([^\s?'\"]*)(\?[^\s'\"]*)?", re.IGNORECASE)
_SECRET_PARAMETER = re.compile(r"((?:token|key|secret|password|auth|sig)\w{0,20}=)[^&]+", re.IGNORECASE)


def without_secrets(text: str) -> str:
    """Over HTTP, the user's name may itself be the token."""

    def hide(found: re.Match[str]) -> str:
        scheme, user, rest, query = found.groups("")
        shown = user if "ssh" in scheme.lower() and ":" not in user else "***"
        query = _SECRET_PARAMETER.sub(r"\1***", query)
        return f"{scheme}://{f'{shown}@' * bool(user)}{rest}{query}"

    return _IN_ADDRESS.sub(hide, text)
