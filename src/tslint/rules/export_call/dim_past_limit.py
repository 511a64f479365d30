from tslint.analysis.library.export_arguments import ExportCall
from tslint.catalogue.export_call import DIM_PAST_LIMIT
from tslint.rules.check import Problem, check
from tslint.rules.export_call.common import at_callee, call_problem, name_of


@check(ExportCall, phases=("script",))
def dim_past_limit(call: ExportCall) -> Problem | None:
    for example in call.examples or ():
        for axis in example.axes:
            if (limit := axis.limit) is None:
                continue
            is_refused = axis.is_named and limit.leaves_guard and call.capture == "export"
            if (axis.max or 0) > limit.most or (is_refused and not axis.is_bounded):
                reach = f"may reach {axis.max}" if axis.max else "has no `max`"
                return call_problem(
                    DIM_PAST_LIMIT,
                    at_callee(call),
                    f"the `Dim` of axis {axis.index} of {name_of(call, example)} {reach}, but the "
                    f"model takes at most {limit.most}",
                    (call.capture,),
                    notes=((limit.place, f"this table has {limit.most} positions"),),
                    help=f"give the `Dim` `max={limit.most}`, or enlarge the table",
                )
    return None
