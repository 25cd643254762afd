"""A model of what a feed means, and random histories to hold a store against it."""

import random
from collections import Counter
from dataclasses import dataclass, field, replace

import brute
import numpy as np
import pytest

from peerd.errors import Code, InputError
from peerd.mining.cells import Cells
from peerd.mining.texts import Texts
from peerd.mining.window import DAY
from peerd.records.datasets import DropRequest, IngestPlan


@dataclass(frozen=True, order=True)
class Sale:
    id: str
    time: int
    items: tuple
    customer: str
    till: str


def as_block(sales):
    def cells(values):
        texts = ["", *sorted(set(values) - {""})]
        return Cells(np.array([texts.index(value) for value in values], np.uint32), Texts.of(texts))

    return replace(
        brute.as_baskets([sale.items for sale in sales]),
        ids=Texts.of([sale.id for sale in sales]),
        times=np.array([sale.time for sale in sales], np.int64),
        customers=cells([sale.customer for sale in sales]),
        columns={"till": cells([sale.till for sale in sales])},
    )


def as_sales(block):
    rows = zip(block.ids.tolist(), block.times.tolist(), block.rows.tolist(), strict=True)
    return [
        Sale(
            id,
            time,
            tuple(sorted(block.names[item] for item in row)),
            block.customers.text(at),
            block.columns["till"].text(at),
        )
        for at, (id, time, row) in enumerate(rows)
    ]


class AmbiguousError(Exception):
    pass


@dataclass
class Model:
    """One data set, a basket at a time."""

    sales: list = field(default_factory=list)
    rule: str = ""
    erased: set = field(default_factory=set)
    erased_customers: set = field(default_factory=set)

    def ingest(self, sources, plan):
        """Gives how many were new, unchanged, replaced, erased and deleted."""
        rule, tally, emptied, brought = plan.repeated_ids or self.rule, Counter(), set(), set()

        def key(sale):
            return (sale.id, sale.time) if rule == "keep" else sale.id

        def in_period(sale):
            return plan.replace and (plan.since is None or plan.since <= sale.time < plan.until)

        outgoing, live = list(filter(in_period, self.sales)), [sale for sale in self.sales if not in_period(sale)]
        for sale in (sale for source in sources for sale in source):
            taken = [other for other in live if key(other) == key(sale)]
            erased_id = rule != "keep" and any(sale.id == id for id, _ in self.erased)
            if sale.customer in self.erased_customers or (sale.id, sale.time) in self.erased or (erased_id and rule):
                tally["erased"] += 1
                emptied |= {sale.id} if rule != "keep" else set()
                continue
            brought.add(sale.id)
            if erased_id:
                raise AmbiguousError
            if sale in live:
                tally["unchanged"] += 1
            elif taken and rule != "keep":
                if not rule or len(taken) > 1:
                    raise AmbiguousError
                live[live.index(taken[0])] = sale
                tally["replaced"] += 1
            else:
                old = next((other for other in outgoing if key(other) == key(sale)), None)
                outgoing = [other for other in outgoing if other is not old]
                tally["new" if not old else "unchanged" if old == sale else "replaced"] += 1
                live.append(sale)
        emptied -= brought
        if not rule and any(sale.id in emptied for sale in live):
            raise AmbiguousError
        self.sales, self.rule = [sale for sale in live if sale.id not in emptied], rule
        return *(tally[name] for name in ("new", "unchanged", "replaced", "erased")), len(outgoing)

    def drop(self, test, erase=False):
        going = list(filter(test, self.sales))
        self.sales = [sale for sale in self.sales if not test(sale)]
        self.erased |= {(sale.id, sale.time) for sale in going if erase}
        return len(going)


class History:
    """Feeds `site`, which has `ingest(sources, plan)`, `drop(request)` and `restart()`, and checks what it reports."""

    def __init__(self, site, seed, dataset="default"):
        self.site, self.dataset, self.rng, self.model = site, dataset, random.Random(seed), Model()
        self.ids_restart = seed % 3 == 0
        self.till_roll, self.today, self.events = [], 0, Counter()
        self.sell()
        self.ingest([self.export(0, 1)])

    def sell(self):
        """A day at the shop. Few items and whole hours, so that different baskets look alike."""
        rng = self.rng
        for number in range(rng.randrange(3, 12)):
            id = str(number if self.ids_restart else rng.choice([len(self.till_roll), f"r{rng.getrandbits(70)}"]))
            time = self.today * DAY + rng.randrange(3) * DAY // 24
            self.till_roll.append(
                Sale(id, time, self.items(), rng.choice(["", *"pqrstuvw"]), rng.choice(["", "1", "2"]))
            )
        self.today += 1

    def items(self):
        return tuple(sorted(self.rng.sample("abcdef", self.rng.randrange(1, 5))))

    def export(self, first, last):
        sales = [sale for sale in self.till_roll if first * DAY <= sale.time < last * DAY]
        return self.rng.sample(sales, len(sales))

    def exports(self, first, last):
        """Where ids start again each day, a file has one day."""
        return (
            [self.export(day, day + 1) for day in range(first, last)]
            if self.ids_restart
            else [self.export(first, last)]
        )

    def correct(self):
        at = self.rng.randrange(len(self.till_roll))
        changes = [{"items": self.items()}, {"till": "3"}, {"customer": self.rng.choice("pq")}]
        if not self.ids_restart:
            changes.append({"time": self.rng.randrange(self.today) * DAY})
        self.till_roll[at] = replace(self.till_roll[at], **self.rng.choice(changes))

    def ingest(self, sources, **options):
        plan = IngestPlan(self.dataset, **options)
        try:
            expected = self.model.ingest(sources, plan)
        except AmbiguousError:
            with pytest.raises(InputError, match=r"--repeated-ids|earlier input") as refusal:
                self.site.ingest(list(map(as_block, sources)), plan)
            assert refusal.value.code is Code.REPEATED_BASKETS
            self.events["refused"] += 1
            rule = "keep" if self.ids_restart else "replace"
            self.ingest(sources, **options, repeated_ids=rule)
            return
        report = self.site.ingest(list(map(as_block, sources)), plan)
        assert report.baskets == len(self.model.sales)
        assert (report.new + report.unchanged + report.replaced, report.erased) == (sum(expected[:3]), expected[3])
        if not plan.replace:
            assert (report.new, report.unchanged, report.replaced, report.erased, report.deleted) == expected
        # A basket that comes back under another id is not lost.
        assert report.deleted <= expected[4] and report.deleted - report.new == expected[4] - expected[0]
        self.events.update(name for name, count in vars(report).items() if count)

    def drop(self, test, erase=False, **request):
        assert self.site.drop(DropRequest(self.dataset, **request)).baskets == self.model.drop(test, erase)

    def step(self):
        rng, kind = self.rng, self.rng.random()
        self.sell()
        for _ in range(rng.randrange(3) * (kind < 0.7 and (not self.ids_restart or kind < 0.2))):
            self.correct()
        first = rng.randrange(self.today)
        if kind < 0.2:
            last = min(first + rng.randrange(1, 4), self.today)
            self.till_roll = [sale for sale in self.till_roll if rng.random() < 0.97] or self.till_roll
            self.ingest(self.exports(first, last), replace=True, since=first * DAY, until=last * DAY)
        elif kind < 0.6:
            self.ingest(self.exports(max(self.today - rng.randrange(1, 5), 0), self.today))
        elif kind < 0.7:
            self.ingest([*self.exports(first, first + 1), *self.exports(self.today - 1, self.today)])
        elif kind < 0.73:
            self.ingest(self.exports(first, self.today), replace=True)
        elif kind < 0.8 and self.model.sales:
            one = rng.choice(self.model.sales)
            window = {"since": one.time, "until": one.time + 1}
            self.drop(lambda sale: (sale.id, sale.time) == (one.id, one.time), True, basket_ids=[one.id], **window)
        elif kind < 0.85:
            self.model.erased_customers.add(customer := rng.choice("pqrs"))
            self.drop(lambda sale: sale.customer == customer, True, customers=[customer])
        elif kind < 0.9:
            before = rng.randrange(self.today // 2 * 24 + 1) * DAY // 24
            self.drop(lambda sale: sale.time < before, baskets_before=before)
        else:
            self.site.restart()
