"""The options that state the question."""

from functools import partial

import click

from peerd.api.keywords import take
from peerd.cli.option_groups import option_group
from peerd.mining.query import TARGETS, Query
from peerd.mining.thresholds import Threshold
from peerd.protocols.registry import PROTOCOLS

_THRESHOLD = [
    click.option("--min-support", metavar="S", help="The least share of baskets: 0.01, 1% or 1/100."),
    click.option("--min-count", metavar="N", type=int, help="The same as a number of baskets."),
]
QUERY_OPTIONS = [
    *_THRESHOLD,
    click.option("--target", type=click.Choice(TARGETS), default="all", help="Which itemsets. [default: all]"),
    click.option("--max-len", metavar="K", type=int, help="Leave out itemsets of more than K items."),
    click.option("--protocol", type=click.Choice(PROTOCOLS), default=Query.protocol, show_default=True),
    click.option("--since", metavar="T", help="Only baskets from this time on."),
    click.option("--until", metavar="T", help="Only baskets before this time."),
    click.option("--by-site", is_flag=True, help="Give each rule's figures at each site. This reveals more."),
]

threshold_options = option_group("threshold", partial(take, Threshold.read), *_THRESHOLD)
