#!/bin/sh
# Applies a plan and lets a runner work through it, two threads at a time.
set -eu
cd "$(dirname "$0")"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export INBOX_DB="$scratch/inbox.db"

inbox --agent leader plan plan.yaml
inbox --agent counter work --pool counters --concurrency 2 --brief json --until-idle -- python3 count.py
inbox list --run primes --graph
inbox wait --run primes
