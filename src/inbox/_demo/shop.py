"""The small project that `inbox demo --code` changes, and the plan for it."""

POOLS = ("coders", "reviewers")
ANSWER, _ = OPTIONS = ("Up", "To the even cent")
# A coder puts its process id under this key to have the demo kill it.
DOOMED = "kill_process"

FILES = {
    "plan.yaml": """\
run: shop
defaults: {pool: coders}
tasks:
  - {key: rename, summary: Rename cost() to total()}
  - {key: receipt, summary: Print a receipt}
  - {key: cents, summary: Round prices to cents}
  - {key: manual, summary: Write the manual, review_pool: reviewers, depends_on: rename}
""",
    "basket.py": """\
def cost(prices):
    return sum(prices)
""",
    "test_basket.py": """\
import unittest

from basket import cost


class Basket(unittest.TestCase):
    def test_adds_up(self):
        self.assertEqual(cost([2, 3]), 5)
""",
    "CHANGES.md": "# Changes\n\n",
    ".gitignore": "__pycache__/\n",
}
