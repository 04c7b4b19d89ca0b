"""The terms of a kernel's time. Every module here is one: it has a function `terms(launch)` that yields `Term`s."""

import importlib
import pkgutil

from offlens.model.term import Launch, Term

MODULES = [importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]


def all_terms(launch: Launch) -> list[Term]:
    return [term for module in MODULES for term in module.terms(launch)]
