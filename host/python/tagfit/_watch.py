"""One watched resolver for each site file, which all the adapters of a process share."""

import os

from ._resolver import Resolver, SitePath

_sites: dict[str | None, Resolver] = {}


def serving(site: SitePath) -> Resolver:
    path = None if site is None else os.path.abspath(site)
    if path not in _sites:
        _sites[path] = Resolver(path, watch=True)
    return _sites[path]
