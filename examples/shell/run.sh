#!/bin/sh
# A leader and a worker in plain shell. They take turns here; usually each has a terminal of its own.
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export INBOX_DB="$scratch/inbox.db"
leader() { inbox --agent leader "$@"; }
writer() { inbox --agent writer "$@"; }

thread=$(leader send --to writer --summary "Write a greeting" | cut -d' ' -f1)
writer claim

# The writer sleeps in `ask` until the leader has replied.
writer ask --thread "$thread" --summary "Whom should I greet?" &
leader read --wait
leader reply --thread "$thread" --summary "The world"
wait $!
echo "Hello, world" > greeting.txt

# The plan changes. `done` refuses once, with exit 30, and shows the instruction.
leader send --thread "$thread" --summary "In capitals, please"
writer done --thread "$thread" --summary "Written" --artifact greeting.txt || [ $? = 30 ]
tr '[:lower:]' '[:upper:]' < greeting.txt > loud.txt
writer done --thread "$thread" --summary "Written in capitals" --artifact loud.txt

# The artifact is in the inbox, so the leader does not need the writer's files.
rm greeting.txt loud.txt
inbox artifact "$(leader read | grep -o 'art_[0-9a-z]*')"
