"""What msgspec says of a bad value, put for the person who typed it."""

import re

_PLAINLY = (
    (r"^Expected `\w+` of length >= 1 - at (`.*`)$", r"\1 is empty"),
    (r"^Expected `str` of length <= (\d+) - at (`.*`)$", r"\2 is longer than \1 characters"),
    (r"^Expected `array` of length >= (\d+) - at (`.*`)$", r"\2 needs at least \1"),
    (r"^Expected `array` of length <= (\d+) - at (`.*`)$", r"\2 takes at most \1"),
    (r"^Expected `\w+` >= (\S+) - at (`.*`)$", r"\2 is at least \1"),
    (r"^Expected `\w+` <= (\S+) - at (`.*`)$", r"\2 is at most \1"),
)
_RULES = {
    r"^[A-Za-z0-9][!-~]*$(?!\n)": "is no model's name, which has no spaces and starts with a letter or digit. "
    "`relay-node models HARNESS` lists them",
    r"^[A-Za-z]+$(?!\n)": "is one word, such as low or high",
    r"^[^\x00-\x1f\x7f]*$(?!\n)": "is one line, with no control characters",
    r"^/[^\x00]*$": "is a whole path, starting with /",
    r"^[/~][^\x00]*$": "is a whole path, starting with / or ~",
    r"^[/~]": "is a whole path, starting with / or ~",
    r"^[A-Za-z0-9_-]+$(?!\n)": "has only letters, digits, dashes and underscores",
    r"^[0-9]{1,20}:[0-9]{1,18}$": "is the `cursor` of an earlier answer",
    r"^/.*,\d+,\d+$": "is the value of $TMUX",
    r"^[!-~]+$": "has only ASCII letters, digits and signs, and no spaces",
    r"^(mailto:|https://)": "starts with mailto: or https://",
    r"^[0-9a-f]{64}$(?!\n)": "is a SHA-256 digest, in 64 lower-case hexadecimal digits",
    r"^[0-9a-f]{40}([0-9a-f]{24})?$(?!\n)": "is the whole id of a git object",
    r"^[0-9a-f]{32}$(?!\n)": "is the `id` of a parcel",
    r"^[^\x00]*$": "cannot hold a NUL character",
    r"^fanout-[0-9a-f]{12}$(?!\n)": "is fanout- and 12 lower-case hexadecimal digits",
    r"\S": "cannot be blank",
}


def plainly(problem: str) -> str:
    problem = problem.replace("`$.", "`")
    if unmatched := re.fullmatch(r"Expected `str` matching regex (.*) - at (?:`key` in )?(`.*`)", problem):
        rules = (rule for pattern, rule in _RULES.items() if repr(pattern) == unmatched[1])
        return f"{unmatched[2]} {next(rules, 'is not in the form that it needs')}"
    for pattern, words in _PLAINLY:
        problem = re.sub(pattern, words, problem)
    return problem
