"""The commands that serve the inbox to other programs."""

from __future__ import annotations

from inbox._commands import CONNECTING, Command, Option

USUAL_PORT = 7434

COMMANDS = [
    Command(
        "mcp",
        CONNECTING,
        "Serve the everyday commands as MCP tools on stdin and stdout",
        [Option("--project", "DIR", "Work as if started in this folder", default="the working directory")],
        ["inbox mcp --agent worker-a"],
        "An MCP client starts it; `inbox setup --mcp` arranges that. It needs the [mcp] extra, "
        "and reads files only from within the project.",
        handler="handlers.mcp:serve",
    ),
    Command(
        "serve",
        CONNECTING,
        "Serve the inbox over HTTP to agents and people who have a token",
        [
            Option("--host", "HOST", "The address to listen on; 0.0.0.0 is all", default="127.0.0.1"),
            Option("--port", "N", "The port; 0 is any free one", "int", default=USUAL_PORT),
            Option("--tls-cert", "FILE", "A certificate in PEM form, for https"),
            Option("--tls-key", "FILE", "The certificate's private key"),
        ],
        ["inbox serve", "inbox serve --host 0.0.0.0 --tls-cert cert.pem --tls-key key.pem"],
        "It prints its address first, and needs the [serve] extra. Clients put that address in INBOX_DB and "
        "their token in INBOX_TOKEN. MCP is at /mcp, the board at / and the routes' list at /openapi.json.",
        handler="handlers.serve:serve",
    ),
    Command(
        "token",
        CONNECTING,
        "Make, list or revoke the tokens that a server accepts",
        [
            Option("name", "NAME", "The agent that the token stands for"),
            Option(
                "--role", "ROLE", "What it may do", choices=("worker", "lander", "leader", "viewer", "admin")
            ),
            Option("--pool", "NAME", "The pools that a worker may claim from", "list"),
            Option("--branch", "BRANCH", "The branch that a lander may land on"),
            Option("--expires", "AGE", "How long it lasts, such as 7d or 12h", default="until revoked"),
            Option("--list", "", "List the tokens"),
            Option("--revoke", "NAME", "End every token of this name, or only the token that is given"),
        ],
        [
            "inbox token worker-a --role worker --pool builders --expires 7d",
            "inbox token --list",
            "inbox token --revoke worker-a",
        ],
        "A token is printed once, and only its hash is stored. This needs the database itself, not a server.",
        handler="handlers.token:token",
    ),
]
