"""pages, which reads every item of a list that a tool gives page by page.

The hub works out from each reply where its items are and which arguments ask for the next page.
"""

import json
from collections.abc import AsyncIterator, Iterator, Mapping
from typing import Any

from codemode.calls import ToolError, call_tool

PAGE_MARK = " page of "  # protocol.PageMark
PAST_THE_END = (404, 416)
# The tool and the count of items so far, for each list that has not been read to its end.
UNFINISHED: dict[object, tuple[str, int]] = {}


def notes() -> Iterator[str]:
    if UNFINISHED:
        name, count = next(iter(UNFINISHED.values()))
        yield f"{len(UNFINISHED)} list(s) were not read to the end, such as pages({name[:200]!r}) after {count} item(s)"


async def pages(
    name: str, params: Mapping[str, object] | None = None, *, items: str | None = None
) -> AsyncIterator[Any]:
    """Yield the items of every page. If a reply has several lists, items names the member, as in "data.rows"."""
    if not isinstance(name, str) or not isinstance(params, Mapping | None):
        raise TypeError(f"pages takes a name and a dict, not {type(name).__name__} and {type(params).__name__}")
    first = {key: value for key, value in (params or {}).items() if key != "with_headers"}
    reading, count = object(), 0
    async for page in read_pages(name, first, items):
        for item in page:
            count += 1
            UNFINISHED[reading] = name, count
            yield item
    UNFINISHED.pop(reading, None)


async def read_pages(name: str, first: dict[str, object], items: str | None) -> AsyncIterator[list[Any]]:
    path = None if items is None else items.split(".")
    asked: set[str] = set()
    previous: dict[str, Any] = {"next": {}}
    previous_ids: list[str] = []
    count = to_skip = 0
    while True:
        try:
            page = await call_tool(name + PAGE_MARK + json.dumps(path), {**first, **previous["next"]})
        except ToolError as error:
            status = error.evidence.get("status") if isinstance(error.evidence, dict) else None
            if previous.get("guessed") and status in PAST_THE_END:
                return
            raise
        if path is None and len(page["lists"]) > 1:
            choices = " or ".join(f"items={'.'.join(choice)!r}" for choice in page["lists"])
            raise ToolError(f"the reply of {name} has several lists; choose one with {choices}")
        if path is None and page["lists"]:
            path = page["lists"][0]
        found = items_of(page["value"], path)
        if found is None and not asked and (items is not None or not page.get("paged")):
            raise ToolError(f"the reply of {name} has no list{f' at {items!r}' if items else ''}; use call_tool")
        found = found or []
        ids = [json.dumps(item.get("id", item) if isinstance(item, dict) else item) for item in found]
        if previous.get("may_repeat") and ids == previous_ids[: len(ids)]:
            to_skip = count  # the list has begun again with page 1
        elif ids and ids == previous_ids:
            if previous.get("guessed"):  # past the end, some apps give the last page again
                return
            raise ToolError(f"{name} gave the same page again after {count} items, so the rest cannot be read")
        new, to_skip = found[to_skip:], max(0, to_skip - len(found))
        previous_ids, count = ids, count + len(new)
        yield new
        if "problem" in page:
            raise ToolError(f"{name} has more than the {count} items that were read, but {page['problem']}")
        if "next" not in page or page.get("guessed") and len(found) < page.get("total", 0) <= count:
            return
        if (position := json.dumps(page["next"])) in asked:
            raise ToolError(f"the pages of {name} go in a circle after {count} items")
        asked.add(position)
        previous = {key: value for key, value in page.items() if key != "value"}


def items_of(value: Any, path: list[str] | None) -> list[Any] | None:
    if path is None:
        return None
    if isinstance(value, str):  # many MCP servers answer with JSON as text
        value = json.loads(value)
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, list) else None
