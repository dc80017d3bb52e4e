"""Writes the table of signatures from the installed onnx, which should be the newest that is supported."""

from onnx import defs

from infer.graph import find_schema
from infer.ops.signatures import TABLE, describe

LAST_OPSET = int(TABLE.read_text().partition("\n")[0])


def described():
    """Each operator of the default domain, in each opset that has it, with the signature of onnx's schema."""
    for op_type in sorted({schema.name for schema in defs.get_all_schemas_with_history() if not schema.domain}):
        for opset in range(1, defs.onnx_opset_version() + 1):
            if schema := find_schema("", op_type, opset):
                yield op_type, opset, describe(schema)


if __name__ == "__main__":
    lines, last = [str(defs.onnx_opset_version())], None
    for op_type, opset, text in described():
        if (op_type, text) != last:
            lines.append(f"{op_type} {opset} {text}")
        last = op_type, text
    TABLE.write_text("\n".join(lines) + "\n")
