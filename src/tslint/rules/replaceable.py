"""Gives a problem about a varying argument the catalogue's replacements for that operator."""

from dataclasses import replace

from tslint.catalogue.operators.cures import cures_of_varying
from tslint.rules.check import EXPORTS, Problem


def replaceable(problem: Problem | None, operator: str, parameter: str) -> Problem | None:
    """Their advice is the help, unless the problem has its own for exported programs."""
    cures = cures_of_varying(operator, parameter)
    if problem is None or not cures or problem.place.activation.exporter not in EXPORTS:
        return problem
    own = None if "trace" in problem.captures else problem.help
    captures = tuple(each for each in problem.captures if each in EXPORTS)
    return replace(problem, captures=captures, help=own or cures[0].advice, cures=cures)
