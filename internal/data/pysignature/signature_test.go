package pysignature

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

var parameterCases = map[string]string{
	`x`:                                      `true`,
	`x: str = "a\n" 'b'`:                     `{"type":"string","default":"a\nb"}`,
	`x: int = -1_000`:                        `{"type":"integer","default":-1000}`,
	`x: float = 1.5e-3`:                      `{"type":"number","default":0.0015}`,
	`x: bool = False`:                        `{"type":"boolean","default":false}`,
	`x: int = launch(1, 2)`:                  `{"type":"integer"}`,
	`x: str = f"{launch("a", 2):>{w}}"`:      `{"type":"string"}`,
	`x: Optional[int] = None`:                `{"anyOf":[{"type":"integer"},{"type":"null"}]}`,
	`x: "int | None" = 3`:                    `{"default":3,"anyOf":[{"type":"integer"},{"type":"null"}]}`,
	`x: typing.Literal["a", "b,]"] = "a"`:    `{"type":"string","default":"a","enum":["a","b,]"]}`,
	`x: State`:                               `{"type":"string","enum":["open","closed"]}`,
	`x: Loop`:                                `true`,
	`x: list[list[int]] = [[1], (2,)]`:       `{"type":"array","items":{"type":"array","items":{"type":"integer"}},"default":[[1],[2]]}`,
	`x: tuple[int, ...]`:                     `{"type":"array","items":{"type":"integer"}}`,
	`x: dict[str, Any] = {"a": None}`:        `{"type":"object","default":{"a":null}}`,
	`x: Annotated[int, "how many"]`:          `{"type":"integer","description":"how many"}`,
	`*, y=lambda a, b: a, x: int, **others,`: `{"type":"integer"}`,
	"\n  x: int, # a comment, with (\n":      `{"type":"integer"}`,
}

func scriptWith(parameters string) string {
	return "State = Literal['open', 'closed']\ntype Loop = Loop | Loop\nasync def main(" + parameters + ") -> dict[str, int]:\n    pass\n"
}

func TestParameters(t *testing.T) {
	for parameters, want := range parameterCases {
		signature, err := Parse(scriptWith(parameters))
		if got := gjson.GetBytes(signature.Schema, "properties.x").Raw; err != nil || got != want {
			t.Errorf("%s:\n got %s, %v\nwant %s", parameters, got, err, want)
		}
	}
	signature, _ := Parse(scriptWith("b, a, c=1"))
	if got := gjson.GetBytes(signature.Schema, "[properties.@keys,required,additionalProperties]").Raw; got != `[["b","a","c"],["b","a"],false]` {
		t.Errorf("the order, the required arguments and the others: %s", got)
	}
}

func TestDocstrings(t *testing.T) {
	for _, style := range []string{
		"Args:\n        x (int): How many\n            to take.\n        y: Other.",
		"Parameters\n    ----------\n    x : int\n        How many\n        to take.\n    y\n        Other.",
		":param int x: How many\n        to take.\n    :param y: Other.",
	} {
		code := "\uFEFF'''The module.'''\n@cached\nasync def main(x, y):\n    \"\"\"Takes some.\n\n    " + style + "\n\n    Note that it is slow.\n    \"\"\"\n"
		signature, err := Parse(strings.ReplaceAll(code, "\n", "\r\n"))
		about := gjson.GetBytes(signature.Schema, "properties.[x.description,y.description]").Raw
		if err != nil || signature.Description != "Takes some.\n\nNote that it is slow." || about != `["How many to take.","Other."]` {
			t.Errorf("%s:\n%q, %s, %v", style, signature.Description, about, err)
		}
	}
}

func TestOnlyTheRealMainCounts(t *testing.T) {
	signature, err := Parse(`"""The module.
async def main(in_text): pass
"""
def main(replaced): pass
async def main(real): return main(real)
class Other:
    def main(self): return 1
other.main(f'{x!r:#x} {{ {y['a']}', rb'\'')
if __name__ == "__main__":
    asyncio.run(main(1))
`)
	if got := gjson.GetBytes(signature.Schema, "required").Raw; err != nil || got != `["real"]` || !strings.HasPrefix(signature.Description, "The module.") {
		t.Errorf("%s, %q, %v", got, signature.Description, err)
	}
}

func TestRefusals(t *testing.T) {
	for code, want := range map[string]string{
		"":                                           "defines no",
		"return 1":                                   "defines no",
		"def f():\n  async def main(): pass":         "defines no",
		"\nasync def main(:\n  pass":                 "line 2: '(' was never closed",
		"async def main():\n  'a\n":                  "line 2: unterminated string",
		"async def main(a, /): pass":                 "given by name",
		"async def main(a, a): pass":                 "parameter 2",
		"async def main(): pass\n\nawait main()":     "line 3: a saved script must not call main",
		"async def main(): pass\nif x:\n  return 1":  "line 3: a saved script must not call main",
		strings.Repeat("(", 10_000):                  "too many nested",
		strings.Repeat(`f"{`, 10_000):                "too many nested",
		"async def main(): return [1, 2)\n# comment": "unmatched ')'",
	} {
		if _, err := Parse(code); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %q", code, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for parameters := range parameterCases {
		f.Add(scriptWith(parameters))
	}
	f.Add("def main(x):\n '''A.\n\n Args:\n  x: b\n '''")
	f.Fuzz(func(t *testing.T, code string) {
		if signature, err := Parse(code); err == nil && !signature.Schema.IsValid() {
			t.Errorf("the schema is not JSON: %s", signature.Schema)
		}
	})
}
