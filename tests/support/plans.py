"""Made-up subscriptions. The scripted model is also the harnesses' HTTPS proxy, so no request leaves loopback."""

import base64
import json
import ssl
import time

import trustme

from fakes.models.plan import Plan


def subscribe(computer, model, used_percent):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("api.anthropic.com").configure_cert(tls)
    authority.cert_pem.write_to_path(trusted := str(computer.home / "authority.pem"))
    model.plan = Plan(used_percent, int(time.time()) + 3600, tls)
    # Claude Code does not count asking for its limits as essential.
    del computer.env["ANTHROPIC_API_KEY"], computer.env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"]
    computer.env |= {"DISABLE_AUTOUPDATER": "1", "DISABLE_TELEMETRY": "1", "DISABLE_ERROR_REPORTING": "1"}
    computer.env |= {"HTTPS_PROXY": model.url, "NO_PROXY": "127.0.0.1", "NODE_EXTRA_CA_CERTS": trusted}

    login = {"accessToken": "dummy", "expiresAt": (time.time() + 86400) * 1000, "subscriptionType": "max"}
    login["scopes"] = ["user:inference", "user:profile"]
    (computer.claude_home / ".credentials.json").write_text(json.dumps({"claudeAiOauth": login}))

    claims = {"https://api.openai.com/auth": {"chatgpt_plan_type": "plus", "chatgpt_account_id": "x"}}
    token = f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.x"
    tokens = {"id_token": token, "access_token": "dummy", "refresh_token": "dummy", "account_id": "x"}
    refreshed = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    (computer.codex_home / "auth.json").write_text(json.dumps({"tokens": tokens, "last_refresh": refreshed}))
    config = computer.codex_home / "config.toml"
    config.write_text(f'chatgpt_base_url = "{model.url}"\n{config.read_text()}')
    return model.plan
