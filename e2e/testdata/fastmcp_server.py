"""A server on FastMCP, with the kinds of signature that its users write."""

from typing import Any, Literal

from fastmcp import FastMCP
from pydantic import BaseModel

server = FastMCP("shapes")
READS = {"readOnlyHint": True}


class Point(BaseModel):
    x: float
    y: float = 0


@server.tool(annotations=READS)
def greet(name: str = "world", style: Literal["plain", "loud"] | None = None) -> str:
    """Greet someone."""
    return f"HELLO, {name}" if style == "loud" else f"Hello, {name}"


@server.tool(annotations=READS)
def mirror(point: Point, tags: list[str]) -> dict[str, Any]:
    """Mirror a point."""
    return {"point": Point(x=-point.x, y=point.y), "tags": tags}


@server.tool(annotations=READS)
def fail() -> None:
    """Raise an error."""
    raise ValueError("as asked")


server.run(show_banner=False)
