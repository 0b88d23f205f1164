"""The smaller configs of --quick. A line gives its smaller value in a comment: `N: 1000  # quick: 250`."""

import re

_DECLARED = re.compile(
    r"^(?P<key>[ ]*[^\s#:][^#:\n]*:)[ ]*(?P<full>[^#\n]*?)[ ]*# quick:[ ]*(?P<quick>.+)$", re.MULTILINE
)


def reduced(config: str) -> str:
    """The text of a config with each declared value in place of the full one."""
    return _DECLARED.sub(r"\g<key> \g<quick>  # in full: \g<full>", config)
