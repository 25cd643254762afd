"""Workload Balanced Distributed Mining (Patel, Rana and Pardasani).

Phase I deals the baskets to the sites by stratified sampling, before any round: see `peerd.mesh.partition`. Baskets
that already live at sites stay there. Phase II is FDM's exchange.
"""

from peerd.protocols.fdm import mine

__all__ = ["mine"]
