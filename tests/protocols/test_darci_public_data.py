"""DARCI on real daemons gives the reference answers."""

import pytest
from answers import expected_rows, expected_totals, totals

from peerd.mesh.local import throwaway_mesh
from peerd.mesh.partition import SPLITS, deal, site_names
from peerd.mining.query import Query
from peerd.mining.thresholds import Threshold
from peerd.readers.read import read
from peerd.results.result import Result


@pytest.fixture(scope="module", params=[3, 8])
def mesh(request, shared_data):
    with throwaway_mesh(site_names(request.param)) as sites:
        yield sites


@pytest.mark.parametrize("split", SPLITS)
def test_every_row_under_300_000_itemsets(shared_data, mesh, split):
    rows = [row for row in expected_rows(shared_data) if row["itemsets"] < 300_000]
    assert rows
    for file in dict.fromkeys(row["file"] for row in rows):
        for name, baskets in deal(read(shared_data / file).baskets, len(mesh), split).items():
            mesh[name].client.ingest([(file, baskets)], replace=True)
        for row in (row for row in rows if row["file"] == file):
            query = Query(Threshold(row["min_count"]), row["target"], protocol="darci")
            outcome = mesh[min(mesh)].client.mine(query).outcome
            assert totals(Result.of_round(outcome, 0.0)) == expected_totals(row), row
