"""Knows the sockets of nodes, which Blender's description of its types leaves out."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import bpy

TREES = {
    "ShaderNode": "ShaderNodeTree",
    "CompositorNode": "CompositorNodeTree",
    "TextureNode": "TextureNodeTree",
    "GeometryNode": "GeometryNodeTree",
    "FunctionNode": "GeometryNodeTree",
}
# Sockets that Blender 4 renamed. Agents know both names, and often use the other version's.
RENAMED = (
    ("Sheen", "Sheen Weight"),
    ("Specular", "Specular IOR Level"),
    ("Subsurface", "Subsurface Weight"),
    ("Transmission", "Transmission Weight"),
    ("Emission", "Emission Color"),
    ("Clearcoat", "Coat Weight"),
    ("Clearcoat Roughness", "Coat Roughness"),
    ("Clearcoat Normal", "Coat Normal"),
    ("Fac", "Factor"),
)


def other_names(name: str, names: list[str]) -> list[str]:
    """Returns those of the names that another version of Blender has for this one."""
    return [other for pair in RENAMED if name in pair for other in pair if other in names]


def usable_sockets(sockets: Any) -> dict[str, Any]:
    """Returns the sockets that the node's settings leave on, by name, or by index where a name repeats."""
    usable: dict[str, Any] = {}
    for index, socket in enumerate(sockets):
        if socket.enabled and socket.name:
            usable[f"{socket.name} (index {index})" if socket.name in usable else socket.name] = socket
    return usable


def socket_lines(kind: Any) -> Iterator[str]:
    """Writes the sockets of a type of node for its page in the reference. Other types have none."""
    name = kind.bl_rna.identifier
    tree_type = next((tree for prefix, tree in TREES.items() if name.startswith(prefix)), None)
    if tree_type is None or not issubclass(kind, bpy.types.Node):
        return
    tree = bpy.data.node_groups.new("vantage reference", tree_type)
    try:
        node = tree.nodes.new(name)
        lines = ["", "## Inputs", *map(socket_line, enumerate(node.inputs))]
        lines += ["", "## Outputs", *map(socket_line, enumerate(node.outputs))]
    except RuntimeError:  # it is only a base of other types
        lines = []
    finally:
        bpy.data.node_groups.remove(tree)
    yield from lines


def socket_line(numbered: tuple[int, Any]) -> str:
    index, socket = numbered
    line = f"- {index} {socket.name!r} ({socket.type.lower()})"
    value: Any = None if socket.is_output else getattr(socket, "default_value", None)
    if isinstance(value, float):
        line += f", default {value:g}"
    elif isinstance(value, str | int):
        line += f", default {value!r}"
    elif hasattr(value, "__len__"):
        line += f", default ({', '.join(f'{each:g}' for each in value)})"
    return line if socket.enabled else line + "; off with the node's default settings"
