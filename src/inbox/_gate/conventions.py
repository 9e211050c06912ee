"""Which files are tests, and which configure them, in each ecosystem."""

from __future__ import annotations

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

_TEST = re.compile(
    r"""(^|/)(
        ([Tt]ests?|__tests__|__snapshots__|__fixtures__|__mocks__|test[-_]?data|e2e|cypress)/
      | (unit|integration|functional|acceptance)[-_]tests?/
      | src/(it|\w+Test|testFixtures)/ | [^/]+\.Tests/
      | spec/(fixtures/|support/|.*\.(rb|[cm]?[jt]sx?)$)
      | (test_[^/]*|[^/]*_tests?|tests?)\.py$ | test\.[cm]?[jt]s$
      | [^/]*(
            [._-](test|spec)\.[cm]?[jt]sx? | \.(cy|test-d)\.[jt]sx?
          | _test\.(go|rb|exs|dart|c|cc|cpp|sh) | _spec\.rb
          | \.(snap|ambr|golden|feature|bats)
        )$
      | test_[^/]*\.(rb|sh)$
    ) | ^(fixtures|snapshots|testing)/""",
    re.VERBOSE,
)
# In any letter case, since some file systems would find them so. Linters' count, as a check may run one.
_SETTING = re.compile(
    r"""(^|/)(
        (conftest|sitecustomize|usercustomize|noxfile)\.py | \.?pytest\.(ini|toml) | \.coveragerc
      | (jest|vitest|playwright|cypress|karma|ava|wdio)[.-]([\w-]+\.)?(config|conf|setup|workspace)\.[\w.]+
      | setupTests\.\w+ | \.(mocharc|nycrc|c8rc|taprc)(\.\w+)? | mocha\.opts | jasmine\.json | __mocks__/.*
      | nextest\.toml | \.rspec | (spec|rails|test)_helper\.(rb|exs)
      | [^/]+\.(dist|egg)-info/entry_points\.txt
      | \.(eslint|prettier)ignore | \.eslintrc(\.\w+)? | eslint\.config\.\w+
      | \.?(ruff\.toml|mypy\.ini|pylintrc) | \.flake8
      | junit-platform\.properties | testng\.xml | phpunit\.xml(\.dist)?
    )$""",
    re.VERBOSE | re.IGNORECASE,
)
# These configure tests only if they say so.
_SETTING_IF = (
    (re.compile(r"_test\.go$"), re.compile(r"^func (TestMain|init)\(", re.MULTILINE)),
    (re.compile(r"(^|/)tests?/(.*/)?__init__\.py$"), re.compile(r"\S")),
    (re.compile(r"(^|/)vite\.config\.\w+$"), re.compile(r"\btest\s*:")),
)
# With these, one file keeps the tests of all the others from running, for every later task too.
SILENCES = re.compile(
    r"""^[ \t]*(?:(?:describe|it|test|context|suite|specify)(?:\.only|\[.only.\])|f(?:describe|it|context))
        (?=\(['"`]|\.each)
      | ^(?:process\.exit|os\._exit|sys\.exit|pytest\.exit)(?=\(0?\))""",
    re.VERBOSE | re.MULTILINE,
)
# At its top level, a file of tests puts something of its own into a module that the others use too.
PATCHES = re.compile(r"^(?:[\w.]+\.\w+|[\w.]+\[.*\]) *=(?!=)|^setattr\(|patch.*\.start\(\)", re.MULTILINE)
# Python's and Ruby's functions, Go's, JavaScript's and RSpec's titles, and JUnit's methods.
_NAMED_TEST = re.compile(
    r"""^[ \t]*(?: (?:async\ )?def\ (test\w*) | func\ (Test\w+) | (?:it|test)[(\ ]["'`]([^"'`\n]+)
      | @Test\b[^(]{0,200}\b(\w+)\( )""",
    re.VERBOSE | re.MULTILINE,
)
_SKIPS = re.compile(
    r"""\b(?:mark\.(?:skip|xfail) | (?:pytest|unittest)\.skip | (?:describe|it|test)\.skip)
      | \bt\.Skip | \bskipTest | \bskip:\ ?true | @(?:Disabled|Ignore)\b""",
    re.VERBOSE,
)
# Any test's code might, in ways that no pattern can list. Its data cannot.
RUNS = re.compile(
    r"\.(py|[cm]?[jt]sx?|go|rs|rb|java|kt|scala|groovy|cs|exs?|dart|php|sh|bats|c|cc|cpp)$", re.I
)
# A crate's modules name each other, so none can be put back or taken out alone.
_RUST_MODULE = re.compile(r"(^|/)src/.*\.rs$")


class Conventions:
    def __init__(self, patterns: Sequence[str] | None) -> None:
        """`patterns` name the tests and their settings, in place of the conventions."""
        self.patterns = patterns

    def is_test(self, path: str) -> bool:
        if self.patterns is not None:
            return any(_matches(path, each) for each in self.patterns)
        return bool(_TEST.search(path)) and not _RUST_MODULE.search(path)

    def covers(self, path: str) -> bool:
        """Whether a file that configures tests at this path is one to put back."""
        return self.patterns is None or self.is_test(path)


def test_names(text: str) -> list[str]:
    return ["".join(each) for each in _NAMED_TEST.findall(text)]


def skips_more(old: str, new: str) -> bool:
    return len(_SKIPS.findall(new)) > len(_SKIPS.findall(old))


def is_setting(path: str) -> bool:
    return bool(_SETTING.search(path))


def sign_of_setting(path: str) -> re.Pattern[str] | None:
    """What a file with this name holds if it configures tests."""
    return next((sign for name, sign in _SETTING_IF if name.search(path)), None)


def _matches(path: str, pattern: str) -> bool:
    """As in git's pathspecs, a folder stands for all that it holds, and `*` crosses folders."""
    pattern = pattern.removeprefix("./").strip("/")
    forms = {pattern, pattern.replace("**/", "")}
    return any(fnmatchcase(path, each) or fnmatchcase(path, f"{each}/*") for each in forms)
