"""Each real agent refreshes an expired, made-up login in the sandbox. The scripted server is its provider."""

import base64
import json
import ssl
import subprocess

from .scripts import Say
from .test_confined import LOGINS, SETTINGS, put
from .test_runner import runner

HOSTS = ("platform.claude.com", "auth.openai.com", "oauth2.googleapis.com")


def jwt(**claims):
    return f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.e30"


OLD, NEW = jwt(exp=1), jwt(exp=4_000_000_000)
SCOPES = ["user:inference", "user:profile"]
EXPIRED = {
    "claude": {
        "claudeAiOauth": {"accessToken": OLD, "refreshToken": "old", "expiresAt": 1, "scopes": SCOPES}
    },
    "codex": {
        "tokens": {"id_token": OLD, "access_token": OLD, "refresh_token": "old", "account_id": "a"},
        "last_refresh": "2020-01-01T00:00:00Z",
    },
    "gemini": {"access_token": OLD, "refresh_token": "old", "expiry_date": 1},
    "opencode": {"openai": {"type": "oauth", "access": OLD, "refresh": "old", "expires": 1}},
}


def certified(folder):
    names = ",".join(f"DNS:{each}" for each in HOSTS)
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    words = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=made-up"]
    words += ["-addext", f"subjectAltName={names}", "-keyout", key, "-out", certificate]
    subprocess.run(words, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context, str(certificate)


def test_a_refreshed_login_reaches_the_users_own_file(any_rig, project, leader):
    name, settings = any_rig.name, project.home / SETTINGS[any_rig.name]
    login = put(project.home / LOGINS[name], json.dumps(EXPIRED[name]))
    leader.send(pool="crew", summary="Greet")

    with any_rig.model(lambda _: Say(), may_stop_early=True) as given:
        server = any_rig.server
        server.tls, certificate = certified(project.root)
        server.tokens = {"access_token": NEW, "id_token": NEW, "refresh_token": "new", "expires_in": 86400}
        server.tokens["scope"] = " ".join(SCOPES)
        env = {each: value for each, value in given.items() if not each.endswith("_API_KEY")}
        env["NODE_EXTRA_CA_CERTS"] = certificate
        if name == "codex":
            env["CODEX_REFRESH_TOKEN_URL_OVERRIDE"] = f"{server.url}/token"
            put(
                settings,
                settings.read_text().replace('env_key = "SCRIPTED_API_KEY"', "requires_openai_auth = true"),
            )
        elif name == "gemini":
            del env["GOOGLE_GEMINI_BASE_URL"]
            put(settings, settings.read_text().replace("gemini-api-key", "oauth-personal"))
        elif name == "opencode":
            del env["OPENCODE_DISABLE_DEFAULT_PLUGINS"]
            config = {"model": "openai/gpt-5.5", "provider": {"openai": {"models": {"gpt-5.5": {}}}}}
            env["OPENCODE_CONFIG_CONTENT"] = json.dumps(config)
        with runner(any_rig, env, "--pool", "crew", "--until-idle") as process:
            any_rig.until(lambda: NEW in login.read_text() or process.poll() is not None, "the refresh")

    assert NEW in login.read_text() and login.stat().st_mode & 0o077 == 0
    assert ('"new"' in login.read_text()) == (name != "gemini")  # Google's refresh token stays
