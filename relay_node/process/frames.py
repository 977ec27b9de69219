"""What a node and a keeper say to each other. A newer node takes over older keepers, so only ever add to it.

A frame is its kind, four bytes of length, and that many bytes. Anything long comes as several frames of one
kind. Numbers are decimal, with spaces between them. A harness's output is numbered by the byte, from 0.

A node that returns opens with one byte, its `VERSION`, and passes the descriptor of its home's lock along with it.
"""

VERSION = 1
KNOWN_VERSIONS = range(1, VERSION + 1)
CHUNK = 16 * 1024

# From the node. The first three count only once a COMMIT follows, so a node that dies has said all of them or none.
INPUT = b"I"
LABEL = b"L"  # What the process is for. One that has no label ends with its node.
NOTES = b"N"  # What the node knew at the last COMMIT.
COMMIT = b"C"  # With the number up to which the output has been dealt with.
PATIENCE = b"P"  # How many seconds to wait for a node. One that goes before it has said this does not count as one.
CLOSE_INPUT = b"Q"
END = b"E"
RELEASE = b"R"  # The end has been dealt with.

# From the keeper. A node that returns gets the LABEL, the NOTES and a HELLO, and then the output since the last COMMIT.
HELLO = (
    b"H"  # The keeper's version, the numbers at which the output that it holds begins and ends, and when it last grew.
)
UNDER_A_KEEPER = b"U"  # In place of all that, for a node that an agent has started.
OUTPUT = b"O"
OUTPUT_CLOSED = b"Z"
ENDED = b"X"  # The exit status, the seconds that it ran, 1 if it was ended as deaf; a newline; the end of its stderr.

_HEADER = 5


def framed(kind: bytes, payload: bytes = b"") -> bytes:
    if len(payload) > CHUNK:
        return b"".join([framed(kind, payload[start : start + CHUNK]) for start in range(0, len(payload), CHUNK)])
    return kind + len(payload).to_bytes(_HEADER - 1, "big") + payload


def take_whole(received: bytearray) -> list[tuple[bytes, bytes]]:
    """Remove the frames that have arrived whole, and return the kind and the payload of each."""
    found = []
    while len(received) >= (end := _HEADER + int.from_bytes(received[1:_HEADER], "big")):
        found.append((bytes(received[:1]), bytes(received[_HEADER:end])))
        del received[:end]
    return found
