"""The options that state the query."""

from functools import partial

import click

from peerd.api.keywords import take
from peerd.cli.help import options_under
from peerd.cli.option_groups import option_group
from peerd.mining.query import TARGETS, Query
from peerd.mining.thresholds import Threshold
from peerd.protocols.registry import PRIVATE_PROTOCOL, PROTOCOLS

query_option = options_under("Query")

_THRESHOLD = [
    query_option("--min-support", metavar="S", help="The minimum support, as a share of baskets: 0.01, 1% or 1/100."),
    query_option("--min-count", metavar="N", type=int, help="The minimum support, as a number of baskets."),
]
target_option = query_option(
    "--target", type=click.Choice(TARGETS), default="all", show_default=True, help="Which frequent itemsets to find."
)
max_len_option = query_option("--max-len", metavar="K", type=int, help="Leave out itemsets of more than K items.")
least_group_option = query_option(
    "--least-group",
    metavar="K",
    type=int,
    help="The floor of a private round: withhold what the sites but any one hold less than K times.",
)
QUERY_OPTIONS = [
    *_THRESHOLD,
    target_option,
    max_len_option,
    query_option(
        "--protocol",
        type=click.Choice(PROTOCOLS),
        help=f"How the sites exchange their counts. [default: {Query.protocol}; in a private mesh, {PRIVATE_PROTOCOL}]",
    ),
    least_group_option,
    query_option("--since", metavar="T", help="Only baskets from this time on, or 7d, 4w, last-week, last-month."),
    query_option("--until", metavar="T", help="Only baskets before this time."),
    query_option(
        "--by-site",
        is_flag=True,
        help="Give each rule's figures at each site. The asker sees every site's own count of each itemset found.",
    ),
    query_option("--allow-behind", is_flag=True, help="With --since, mine on if a site's data ends too early."),
    query_option(
        "--allow-mixed-grains",
        is_flag=True,
        help="Mine on if the sites differ in grain, the kind of item: say product codes here and categories there.",
    ),
]

threshold_options = option_group("threshold", partial(take, Threshold.read), *_THRESHOLD)
