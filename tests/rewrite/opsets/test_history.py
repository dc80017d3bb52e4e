"""The tables of what each version has changed, held against onnx's schemas."""

from onnx import defs

import rewrite  # noqa: F401  The steps register themselves.
from rewrite.opsets import history
from rewrite.opsets.history import DOWNWARD, EXTENSIONS, LAST_OPSET, OLDEST_OPSET, UPWARD
from rewrite.patch.harm.loading import kernel_types
from tests.rewrite.opsets.converting import refused

SCHEMAS = {(s.name, s.since_version): s for s in defs.get_all_schemas_with_history() if not s.domain}


def changes():
    """Each version that follows another, with that one."""
    for (name, version), schema in SCHEMAS.items():
        earlier = [at for other, at in SCHEMAS if other == name and at < version]
        if earlier and OLDEST_OPSET < version <= LAST_OPSET:
            yield (name, version), SCHEMAS[name, max(earlier)], schema


def test_the_tables_name_only_versions_that_exist():
    known = {key for key in (*EXTENSIONS, *UPWARD, *DOWNWARD) if key[1] <= defs.onnx_opset_version()}
    assert known <= SCHEMAS.keys()


def test_the_last_opset_is_the_last_that_the_runtime_has_kernels_for():
    assert max(version for _, version in kernel_types()) == LAST_OPSET


def test_every_change_is_known_in_both_directions():
    upward = {key for key, _, _ in changes()} - EXTENSIONS - UPWARD.keys()
    downward = {key for key, _, schema in changes() if not schema.deprecated} - EXTENSIONS - DOWNWARD.keys()
    assert upward == {("Scan", 9)}  # It is put as loops beforehand.
    assert not downward


def test_an_extension_takes_every_node_of_the_version_before():
    checked = 0
    for key, before, after in changes():
        if key not in EXTENSIONS:
            continue
        checked += 1
        for name, old in before.attributes.items():
            new = after.attributes[name]
            assert (new.type, new.default_value) == (old.type, old.default_value), (key, name)
        assert not [name for name, new in after.attributes.items() if new.required and name not in before.attributes]
        assert after.min_input <= before.min_input, key
        assert after.min_output <= before.min_output, key
        assert after.max_input >= before.max_input, key
        assert after.max_output >= before.max_output, key
    assert checked > 250


def test_a_version_that_the_tables_lack_is_refused(monkeypatch):
    monkeypatch.setattr("rewrite.opsets.builder.EXTENSIONS", history.EXTENSIONS - {("Tanh", 13)})
    for source, opset in ((12, 15), (15, 12)):
        error = refused("(float[3] x) => (float[3] y) { y = Tanh(x) }", source, opset)
        assert "does not know what opset 13 has changed in Tanh" in str(error)
