"""Narrows the table of kernels to what the installed ONNX Runtime has, and adds the operator versions that it lacks.

Run it with each supported release, the oldest first.
"""

from collections import defaultdict

from onnx import defs
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_opkernel_def

from infer.facts import type_name, type_number
from rewrite.patch.harm.loading import TABLE, kernel_types


def installed():
    kernels = defaultdict(list)
    for kernel in get_all_opkernel_def():
        if kernel.provider == "CPUExecutionProvider" and not kernel.domain:
            kernels[kernel.op_name].append(kernel)
    table = {}
    for schema in defs.get_all_schemas_with_history():
        types = defaultdict(set)
        for kernel in kernels[schema.name]:
            first, last = kernel.version_range
            # A kernel without a last version serves only the one that it was written for.
            if not schema.domain and first <= schema.since_version <= (first if last == 2**31 - 1 else last):
                for variable, names in kernel.type_constraints.items():
                    types[variable] |= {type_name(type_number(name)) for name in names if name.startswith("tensor(")}
        variables = {constraint.type_param_str for constraint in schema.type_constraints}
        if types := {variable: names for variable, names in types.items() if names and variable in variables}:
            table[schema.name, schema.since_version] = types
    return table


if __name__ == "__main__":
    table = dict(kernel_types())
    for key, types in installed().items():
        # Releases that share no type for a variable use its name for different things.
        common = {variable: names & table.get(key, {}).get(variable, names) for variable, names in types.items()}
        table[key] = {variable: names for variable, names in common.items() if names}
    lines = [
        " ".join([op_type, str(version), *(f"{name}={','.join(sorted(types[name]))}" for name in sorted(types))])
        for (op_type, version), types in sorted(table.items())
    ]
    TABLE.write_text("\n".join(lines) + "\n")
