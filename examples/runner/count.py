"""A command for `inbox work --brief json`: the brief comes on stdin, and what it prints is the result."""

import json
import math
import sys


def is_prime(number):
    return number > 1 and all(number % divisor for divisor in range(2, math.isqrt(number) + 1))


brief = json.load(sys.stdin)
task = brief["task"]["payload_json"]
if task.get("fail_once") and not brief["failures"]:
    sys.exit("failing once on purpose, to show a retry")
if brief["dependencies"]:
    print(sum(int(each["result"]["body"]) for each in brief["dependencies"]), "primes")
else:
    print(sum(map(is_prime, range(task["from"], task["to"]))))
