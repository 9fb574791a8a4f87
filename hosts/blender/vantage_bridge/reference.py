"""The vantage://reference pages, written from the running Blender so that they fit its version."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from urllib.parse import unquote

import bpy
import mathutils

from . import formats, nodes
from .changes import Changes
from .core.errors import Failure
from .core.job import Job
from .names import near

ROOT = "vantage://reference/"
INDEX = ROOT + "index"
VALUE_TYPES = {name: getattr(mathutils, name) for name in ("Vector", "Matrix", "Euler", "Quaternion", "Color")}
SECTION_ALIASES = {"vscript-surface": "types", "return-values": "values"}
TYPE_ALIASES = {"node": "Object"}  # as the inventory calls them; shader nodes are "Node"
MEMBER_ALIASES = {
    "fov": "angle",
    "position": "location",
    "intensity": "energy",
    "power": "energy",
    "rotation": "rotation_euler",
}
DATA_TYPES = ("Camera", "Light", "PointLight", "SpotLight", "AreaLight", "Mesh")
VALUE_OF_SUBTYPE = {"MATRIX": "Matrix", "EULER": "Euler", "QUATERNION": "Quaternion", "COLOR": "Color"}
VECTOR_SUBTYPES = {"TRANSLATION", "DIRECTION", "VELOCITY", "ACCELERATION", "XYZ", "XYZ_LENGTH"}
ENGINE_SETTINGS = {"cycles", "eevee", "display", "render"}
SEARCH_HITS = 10
HITS_WITH_AN_EXACT_ONE = 3


def type_uri(kind: Any) -> str:
    return f"{ROOT}types/{kind.bl_rna.identifier}"


def value_uri(name: str) -> str:
    return f"{ROOT}values/{name}"


def operator_group_uri(group: str) -> str:
    return f"{ROOT}operators/{group}" if group in dir(bpy.ops) else f"{ROOT}operators"


def find_type(name: str) -> Any:
    name = TYPE_ALIASES.get(name, name)
    kind = getattr(bpy.types, name, None)
    if hasattr(kind, "bl_rna"):
        return kind
    return next((kind for known, kind in all_types().items() if known.lower() == name.lower()), None)


def all_types() -> dict[str, Any]:
    """The settings of an add-on, such as those of Cycles, are types that bpy.types does not list."""
    kinds = [*(getattr(bpy.types, name) for name in dir(bpy.types)), *bpy.types.PropertyGroup.__subclasses__()]
    return {kind.bl_rna.identifier: kind for kind in kinds if hasattr(kind, "bl_rna")}


def member_names(kind: Any) -> list[str]:
    return [*kind.bl_rna.properties.keys(), *kind.bl_rna.functions.keys(), *python_members(kind)]


def python_members(kind: Any) -> list[str]:
    return [name for name, member in vars(kind).items() if isinstance(member, property)]


def near_members(kind: Any, wrong: str) -> list[str]:
    names = member_names(kind)
    meant = MEMBER_ALIASES.get(wrong, wrong)
    found = [meant] if meant in names and meant != wrong else []
    if kind is bpy.types.Object:  # what a light or a camera is like is in its data
        in_data = [name for data in DATA_TYPES for name in member_names(getattr(bpy.types, data))]
        found += [f"data.{meant}"] if meant in in_data else []
    return list(dict.fromkeys(found + near(wrong, names)))


def operator_names() -> list[str]:
    return [f"{group}.{name}" for group in dir(bpy.ops) for name in dir(getattr(bpy.ops, group))]


def operator_rna(name: str) -> Any:
    group, _, member = name.partition(".")
    return getattr(getattr(bpy.ops, group), member).get_rna_type()


def read(job: Job, changes: Changes) -> dict[str, Any]:
    if query := job.params.get("query"):
        return {"text": "\n".join(search(query))}
    uri = job.params.get("uri") or INDEX
    section, *path = re.split(r"[/.]", unquote(uri.removeprefix(ROOT)).strip("/"))
    pages: dict[str, Callable[..., Iterator[str]]] = {
        "index": index_page,
        "types": type_page,
        "operators": operator_page,
        "values": value_page,
    }
    page = pages.get(SECTION_ALIASES.get(section, section))
    if page is None or (len(path) > 2 and page is not type_page):
        raise missing(uri, near(section, pages), INDEX)
    with changes.unnoticed():  # a node's page makes such a node for a moment
        return {"uri": uri, "text": "\n".join(page(*path))}


def missing(name: str, names: list[str], uri: str) -> Failure:
    failure = Failure("invalid_arguments", f"the reference has no {name}", "Search it with query.", near=names)
    failure.reference = uri
    return failure


def index_page(*_: str) -> Iterator[str]:
    yield f"# Blender {bpy.app.version_string}\n"
    yield "Scripts get `bpy`, `mcpSceneObj` (the current Scene), `mcp_result`, `mcpLogic`, `math` and the mathutils types."
    yield "Angles are radians, lengths metres, colours linear RGB. Names do not last from one eval to the next."
    yield "A camera's or light's settings are in its object's `.data`.\n"
    for name in ("Scene", "Object", "Camera", "Light", "Mesh", "Material", "World", "RenderSettings", "BlendData"):
        yield f"- {ROOT}types/{name}"
    yield f"- {ROOT}types/Scene/cycles and {ROOT}types/Scene/eevee have the engines' settings"
    yield f"- {ROOT}types/ShaderNodeBsdfPrincipled and the page of every other node list its sockets"
    yield f"- {ROOT}types: every type. One member: {ROOT}types/Camera/lens"
    yield f"- {ROOT}operators: bpy.ops by group. One operator: {ROOT}operators/mesh/primitive_cube_add"
    yield f"- {ROOT}values: {', '.join(VALUE_TYPES)}, and how values become JSON\n"
    yield f"Opens: {' '.join(formats.suffixes('import'))}"
    yield f"Saves: {' '.join(formats.suffixes('export'))}"


def data_types() -> Iterator[Any]:
    """The types that describe scenes, as opposed to the user interface."""
    interface = (
        bpy.types.Operator,
        bpy.types.OperatorProperties,
        bpy.types.Panel,
        bpy.types.Menu,
        bpy.types.Header,
        bpy.types.UIList,
    )
    return (kind for kind in all_types().values() if not issubclass(kind, interface))


def type_page(name: str = "", *members: str) -> Iterator[str]:
    if not name:
        yield f"# Types\nEach is at {ROOT}types/NAME\n"
        yield " ".join(kind.bl_rna.identifier for kind in data_types())
        return
    kind = find_type(name)
    if kind is None:
        raise missing(f"type {name}", near(name, all_types()), f"{ROOT}types")
    if members:
        yield from member_page(*find_member(kind, members[0]), *members[1:])
        return
    rna, inherited = kind.bl_rna, inherited_names(kind)
    yield f"# {rna.identifier}\n{rna.description}\n"
    if rna.base:
        yield f"Also has the members of {ROOT}types/{rna.base.identifier}"
    if others := subtypes(kind):
        yield f"Subtypes: {' '.join(other.__name__ for other in others)}"
    yield f"More on each member: {type_uri(kind)}/MEMBER\n"
    for each in rna.properties:
        if each.identifier not in inherited:
            yield property_line(each)
    for each in rna.functions:
        if each.identifier not in inherited:
            yield f"- {signature(each.identifier, each.parameters)}: {each.description}"
    for each in python_members(kind):
        yield f"- {each}: {first_line(getattr(kind, each))}"
    yield from nodes.socket_lines(kind)


def subtypes(kind: Any) -> list[Any]:
    return [other for other in kind.__subclasses__() if hasattr(other, "bl_rna")]


def inherited_names(kind: Any) -> set[str]:
    base = kind.bl_rna.base
    return {*base.properties.keys(), *base.functions.keys()} if base else {"rna_type"}


def find_member(kind: Any, name: str) -> tuple[Any, str]:
    """Returns the type that has it, and its real name. Light has no energy, but each kind of light has."""
    for owner in [kind, *subtypes(kind)]:
        for real in (name, MEMBER_ALIASES.get(name, name)):
            if real in member_names(owner):
                return owner, real
    raise missing(f"member {name} in {kind.bl_rna.identifier}", near_members(kind, name), type_uri(kind))


def member_page(kind: Any, name: str, *deeper: str) -> Iterator[str]:
    rna = kind.bl_rna
    target = getattr(rna.properties.get(name), "fixed_type", None)
    if deeper:
        if target is None:
            raise missing(f"members in {rna.identifier}.{name}", [], f"{type_uri(kind)}/{name}")
        yield from type_page(target.identifier, *deeper)
        return
    yield f"# {rna.identifier}.{name}"
    if name in rna.properties:
        yield from property_details(rna.properties[name])
        if target and kind is bpy.types.Scene and name in ENGINE_SETTINGS:
            yield from type_page(target.identifier)
        elif name in {"inputs", "outputs"}:
            yield from nodes.socket_lines(kind)
    elif name in rna.functions:
        function = rna.functions[name]
        yield f"{signature(name, function.parameters)}\n{function.description}\n"
        for parameter in function.parameters:
            yield from property_details(parameter)
    else:
        yield inspect.getdoc(getattr(kind, name)) or ""


def shape(member: Any) -> str:
    if member.type in {"POINTER", "COLLECTION"}:
        name: str = member.fixed_type.identifier if member.fixed_type else "any"
        methods = f" with the methods of {member.srna.identifier}" if member.srna else ""
        return name if member.type == "POINTER" else f"collection of {name}{methods}"
    if member.type == "ENUM":
        return "set of enum" if member.is_enum_flag else "enum"
    name = {"BOOLEAN": "bool", "STRING": "str"}.get(member.type, str(member.type).lower())
    if not getattr(member, "array_length", 0):
        return name
    if member.type == "FLOAT" and member.subtype in VECTOR_SUBTYPES:
        return f"Vector[{member.array_length}]"
    known = VALUE_OF_SUBTYPE.get(member.subtype) if member.type == "FLOAT" else None
    return known if known and (known != "Color" or member.array_length == 3) else f"{name}[{member.array_length}]"


def property_line(member: Any) -> str:
    notes = shape(member) + (", read-only" if member.is_readonly and member.type != "COLLECTION" else "")
    return f"- {member.identifier} ({notes}): {member.description}"


def property_details(member: Any) -> Iterator[str]:
    yield property_line(member) + (" [returned]" if member.is_output else "")
    if member.type == "ENUM":
        items = " ".join(item.identifier for item in member.enum_items)
        yield f"  values: {items or 'they depend on the scene; assigning a wrong one lists them'}"
    elif member.type in {"INT", "FLOAT"}:
        default = list(member.default_array) if member.array_length else member.default
        unit = {"NONE": "", "ROTATION": ", in radians"}.get(member.unit, f", unit {member.unit.lower()}")
        yield f"  default {default}, from {member.hard_min:g} to {member.hard_max:g}{unit}"
    elif member.type in {"POINTER", "COLLECTION"} and (target := member.srna or member.fixed_type):
        yield f"  see {ROOT}types/{target.identifier}"
    if (name := shape(member).partition("[")[0]) in VALUE_TYPES:
        yield f"  see {value_uri(name)}"


def signature(name: str, parameters: Iterable[Any]) -> str:
    inputs = [each for each in parameters if each.identifier != "rna_type" and not each.is_output]
    return f"{name}({', '.join(each.identifier + ('' if each.is_required else '=') for each in inputs)})"


def operator_page(group: str = "", name: str = "") -> Iterator[str]:
    if not group:
        yield f"# Operators\nEach group is at {ROOT}operators/GROUP\n"
        yield " ".join(dir(bpy.ops))
        return
    if group not in dir(bpy.ops):
        raise missing(f"operator group {group}", near(group, dir(bpy.ops)), f"{ROOT}operators")
    names = dir(getattr(bpy.ops, group))
    if not name:
        yield f"# bpy.ops.{group}\nMore on each: {ROOT}operators/{group}/NAME\n"
        yield from (f"- {each}: {operator_rna(f'{group}.{each}').description}" for each in names)
        return
    if name not in names:
        raise missing(f"operator {group}.{name}", near(name, names), operator_group_uri(group))
    rna = operator_rna(f"{group}.{name}")
    yield f"# {signature(f'bpy.ops.{group}.{name}', rna.properties)}\n{rna.description}\n"
    for each in rna.properties:
        if each.identifier != "rna_type":
            yield from property_details(each)


def value_page(name: str = "", member: str = "") -> Iterator[str]:
    if not name:
        yield "# Values\nIn a result, a Vector, Euler, Quaternion (w first) or Color is a list of numbers, and a Matrix"
        yield 'a list of rows. A data-block is {"type", "name"}, a collection or set is a list, and bytes are {"base64"}.\n'
        yield from (f"- {value_uri(each)}" for each in VALUE_TYPES)
        return
    kind = VALUE_TYPES.get(name.capitalize())
    if kind is None:
        raise missing(f"value type {name}", near(name, VALUE_TYPES), f"{ROOT}values")
    names = [each for each in dir(kind) if not re.fullmatch(r"_.*|[xyzw]{2,4}", each)]
    if not member:
        yield f"# mathutils.{kind.__name__}\nIn a result it is a list. More on each member: {value_uri(kind.__name__)}/MEMBER\n"
        yield from (f"- {each}: {first_line(getattr(kind, each))}" for each in names)
    elif hasattr(kind, member):
        yield f"# {kind.__name__}.{member}\n{inspect.getdoc(getattr(kind, member))}"
    else:
        raise missing(f"member {member} in {kind.__name__}", near(member, names), value_uri(kind.__name__))


def first_line(member: Any) -> str:
    lines = (line.strip() for line in (member.__doc__ or "").splitlines())
    return next((line for line in lines if line and not line.startswith("..")), "")


def search(query: str) -> Iterator[str]:
    words = {MEMBER_ALIASES.get(word, word) for word in re.findall(r"[a-z0-9]+", query.lower())} - {"bpy", "ops"}
    hits = []
    for path, description in searchable():
        name, text = path.lower(), description.lower()
        # A word counts for most as a whole name, then as part of one, then in the description.
        parts = re.split(r"[/_]", name)
        score = sum(5 if word in parts else 4 if word in name else 3 if word in text else 0 for word in words)
        if score:
            hits.append((-score, len(path), path, description))
    exact = sum(-score == 5 * len(words) for score, *_ in hits)
    shown = min(max(exact, HITS_WITH_AN_EXACT_ONE), SEARCH_HITS) if exact else SEARCH_HITS
    for _, _, path, description in sorted(hits)[:shown]:
        yield f"- {ROOT}{path}: {description}"
    if (exact or len(hits)) > shown:
        yield "There are more; add a word, such as the type's name."
    if not hits:
        yield f"Nothing matches. Start from {INDEX}"


def searchable() -> Iterator[tuple[str, str]]:
    for kind in data_types():
        rna = kind.bl_rna
        yield f"types/{rna.identifier}", rna.description
        inherited = inherited_names(kind)
        for member in (*rna.properties, *rna.functions):
            if member.identifier not in inherited:
                yield f"types/{rna.identifier}/{member.identifier}", member.description
    for name in operator_names():
        yield f"operators/{name.replace('.', '/')}", operator_rna(name).description
