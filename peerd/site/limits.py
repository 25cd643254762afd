"""The daemon's own limits, each set above real use. docs/mesh.md explains them."""

from peerd.limits import MAX_MESSAGE_BYTES

VALID_DAYS = 1825

MAX_NAME_CHARACTERS = 100
MAX_QUESTION_BYTES = 64 << 10
MAX_BLOCK_BYTES = 64 << 20

# A member takes three statements to join. Their ids and a batch of them must fit in one gRPC message.
MAX_STATEMENTS = 5000
SPARE_REMOVALS = 500
MAX_STATEMENT_CHARACTERS = 4096
MAX_NEWS_CHARACTERS = 512 << 10
# Tokens and former members. A TLS handshake lists the subject of every certificate that it admits.
MAX_GUESTS_OF_A_KIND = 300

# Only a starter queues. A site that is invited never waits for a turn, so rounds cannot wait for each other.
MAX_ROUNDS_STARTED = 2
MAX_ROUNDS_QUEUED = 64
MAX_ROUNDS_JOINED_PER_STARTER = 8
MAX_REQUESTS_PER_STARTER = 100
REQUEST_DAYS = 14

MAX_OPEN_MESSAGES_PER_MEMBER = 256
MAX_UNFINISHED_BYTES_PER_MEMBER = MAX_MESSAGE_BYTES
MAX_ROUND_MESSAGES_PER_SENDER = 1_000_000
MAX_ROUND_BYTES_PER_SENDER = 8 << 30

# What gRPC holds of a call that is not being read. So a relay holds at most this for each direction of a circuit.
WINDOW_BYTES = 4 << 20
# From one member to one site, at one relay. Two are in use, and the rest allow for those being replaced.
MAX_CIRCUITS_PER_PAIR = 8
