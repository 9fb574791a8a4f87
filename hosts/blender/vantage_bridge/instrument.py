"""Rewrites a script so that it tells a `Watch` what it is about to write to.

Blender reports no write to unused data or to a custom property, and comparing a large scene before and after
would cost more than the edit. So `cube.location = x` becomes `watch.writes(cube).location = x`.
"""

from __future__ import annotations

import ast
import copy
from collections import Counter

from . import purity

WATCH = "__mcp_watch__"
# Methods that leave the scene as it is, though they may fill a cache or their argument.
READERS = (purity.METHODS | purity.FUNCTIONS) - {"split"} | frozenset(
    """foreach_get calc_loop_triangles ray_cast closest_point_on_mesh to_mesh_clear path_resolve evaluate
    frame_path view_frame calc_matrix_camera camera_fit_coords convert_space user_map is_property_set
    is_modified is_deform_modified weight statistics lerp slerp reflect project rotation_difference
    to_track_quat to_axis_angle to_2d to_3d to_4d determinant inverted_safe orthogonal""".split()
)
MODULES = purity.MODULES | frozenset(
    """bmesh numpy random statistics colorsys itertools pathlib pprint textwrap csv
    bpy_extras.object_utils bpy_extras.view3d_utils""".split()
)
# An edit mesh belongs to the scene, yet nothing in it tells whose it is.
UNWATCHED = frozenset({"from_edit_mesh", "update_edit_mesh"})
FIRST_ARGUMENT_IS_WRITTEN = frozenset({"setattr", "delattr", "to_mesh"})
FIRST_ARGUMENT_IS_A_FILE = frozenset({"open", "save_render"})


class Watchable(purity.Proof):
    """Proves that each way in which a script can write is one that `instrument` reports."""

    def __init__(self, tree: ast.Module) -> None:
        super().__init__(tree)
        self.imports = Counter(node.asname or node.name for node in self.nodes if isinstance(node, ast.alias))

    def allows(self, node: ast.AST) -> bool:
        if isinstance(node, ast.Attribute):
            if node.attr == "ops":
                return isinstance(node.value, ast.Name) and node.value.id == "bmesh"
            is_private = node.attr.startswith("_") and node.attr not in purity.PLAIN_DUNDERS
            return not is_private and node.attr not in purity.ESCAPES | UNWATCHED
        if isinstance(node, ast.AugAssign):
            return can_repeat(node.target)
        if isinstance(node, ast.Import):
            return all(is_known_module(alias.name) for alias in node.names)
        if isinstance(node, ast.ImportFrom):
            return all(is_known_module(f"{node.module}.{alias.name}") for alias in node.names)
        return isinstance(node, ast.Subscript | ast.With) or super().allows(node)

    def allows_method(self, owner: ast.expr, name: str) -> bool:
        return not self.looks_up_by_name

    def is_pure_function(self, node: ast.expr) -> bool:
        """A function that is imported from one of the known modules is as harmless as it is when called through it."""
        name = getattr(node, "id", "")
        is_known = self.imports[name] > 0 or name == "open"
        is_rebound = len(self.bindings.get(name, ())) > self.imports[name]
        return (is_known and not is_rebound) or super().is_pure_function(node)


def is_known_module(name: str) -> bool:
    is_inside = any(f"{name}.".startswith(f"{module}.") for module in MODULES)
    return is_inside and not {"*", *purity.ESCAPES, *UNWATCHED}.intersection(name.split("."))


def can_repeat(node: ast.expr) -> bool:
    """Whether the expression can be evaluated once more without an effect."""
    effects = (ast.Call, ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.Await)
    return not any(isinstance(part, effects) for part in ast.walk(node))


def instrument(tree: ast.Module) -> bool:
    """Adds the reports to the tree, and returns whether they cover all that the script can write."""
    proof = Watchable(tree)
    covers_all = proof.holds()
    for node in proof.nodes:  # parents come first, so a target is copied before it is rewritten
        if isinstance(node, ast.Attribute | ast.Subscript):
            if not isinstance(node.ctx, ast.Load) and not proof.is_own(node.value):
                if isinstance(node, ast.Subscript):
                    report_holders(node.value)
                node.value = report("writes", node.value)
        elif isinstance(node, ast.AugAssign):
            # `place += step` moves an object if place is its location.
            if not isinstance(node.target, ast.Attribute) and not proof.is_own(node.target) and can_repeat(node.target):
                target = copy.deepcopy(node.target)
                target.ctx = ast.Load()
                node.value = report("updates", target, node.value)
        elif isinstance(node, ast.Call):
            instrument_call(node, proof)
    ast.fix_missing_locations(tree)
    return covers_all


def report_holders(node: ast.expr) -> None:
    """In `cube["rig"]["size"] = 2`, the group that is written to does not know that it is the cube's."""
    while isinstance(node, ast.Subscript):
        inner = node.value
        node.value = report("may_hold", inner)
        node = inner


def instrument_call(call: ast.Call, proof: purity.Proof) -> None:
    function = call.func
    name = getattr(function, "attr", None) or getattr(function, "id", None)
    if isinstance(function, ast.Attribute) and name not in READERS and not proof.is_own(function.value):
        function.value = report("calls", function.value, ast.Constant(name))
    if call.args and not isinstance(call.args[0], ast.Starred):
        if name in FIRST_ARGUMENT_IS_WRITTEN:
            call.args[0] = report("writes", call.args[0])
        elif name in FIRST_ARGUMENT_IS_A_FILE:
            call.args[0] = report("names_file", call.args[0])
    for keyword in call.keywords:
        if keyword.arg == "filepath":
            keyword.value = report("names_file", keyword.value)


def report(method: str, *arguments: ast.expr) -> ast.expr:
    function = ast.Attribute(ast.Name(WATCH, ast.Load()), method, ast.Load())
    return ast.copy_location(ast.Call(function, list(arguments), []), arguments[0])
