package script

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"image"
	"slices"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/image/bmp"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/picture"
	"github.com/vantage-mcp/vantage-mcp/internal/system/spool"
)

func pngOfWidth(width int) []byte {
	encoded, _ := picture.PNG(image.NewGray(image.Rect(0, 0, width, 2)))
	return encoded
}

// pictureTools gives pictures in each way that a source can. The width of a picture tells which it is.
func pictureTools(ctx context.Context, name string, arguments jsontext.Value) (*catalog.Result, error) {
	encoded := base64.StdEncoding.EncodeToString
	image := func(width int) []byte {
		return fmt.Appendf(nil, `{"type":"image","mimeType":"image/png","data":%q}`, encoded(pngOfWidth(width)))
	}
	switch name {
	case "snapshot":
		return &catalog.Result{Object: []byte(`{"width":1}`), Images: []catalog.Image{{MIMEType: "image/png", Data: pngOfWidth(1)}}}, nil
	case "screenshots":
		resource := fmt.Appendf(nil, `{"type":"resource","resource":{"mimeType":"image/png","blob":%q}}`, encoded(pngOfWidth(3)))
		return &catalog.Result{Wire: catalog.Compose(image(2), resource)}, nil
	case "long_page":
		file, err := shared.spool.Save(spool.Text, bytes.Repeat([]byte("word "), 100_000))
		return &catalog.Result{Wire: catalog.Compose(image(4)), Files: map[string]*spool.File{catalog.TextPart: file}}, err
	case "download":
		file, err := shared.spool.Save(spool.Text, []byte(encoded(pngOfWidth(5))))
		return &catalog.Result{Object: []byte(`{"mimeType":"image/png"}`), Files: map[string]*spool.File{"base64": file}}, err
	case "wide":
		return &catalog.Result{Wire: catalog.Compose(image(9000))}, nil
	}
	return tools(ctx, name, arguments)
}

func TestShow(t *testing.T) {
	var bitmap bytes.Buffer
	if err := bmp.Encode(&bitmap, image.NewGray(image.Rect(0, 0, 7, 2))); err != nil {
		t.Fatal(err)
	}
	six := base64.StdEncoding.EncodeToString(pngOfWidth(6))
	for code, want := range map[string][]int{
		`show(await call_tool("snapshot"))`:    {1},
		`show(await call_tool("screenshots"))`: {2, 3},
		`show(await call_tool("long_page"))`:   {4},
		`show(await call_tool("download"))`:    {5},
		`show(await call_tool("wide"))`:        {8000},
		`show((await asyncio.gather(*[call_tool(name) for name in ["snapshot", "screenshots", "text"] * 50]))[-3:])`: {1, 2, 3},
		`import pickle; show(pickle.loads(pickle.dumps(await call_tool("snapshot"))))`:                               {1},
		`import base64; show(base64.b64decode("` + six + `")); show({"a": ["data:image/png;base64,` + six + `"]})`:   {6, 6},
		`show("` + base64.StdEncoding.EncodeToString(bitmap.Bytes()) + `")`:                                          {7},
	} {
		result, err := sharedPool(t).Run(t.Context(), code, Limits{}, pictureTools)
		if err != nil {
			t.Fatalf("%s: %v", code, err)
		}
		var widths []int
		for _, shown := range result.Images {
			config, format, _ := image.DecodeConfig(bytes.NewReader(shown.Data))
			if widths = append(widths, config.Width); format != "png" || shown.MIMEType != "image/png" {
				t.Errorf("%s showed %s as %s", code, format, shown.MIMEType)
			}
		}
		if !slices.Equal(widths, want) || bytes.Contains(result.Object, []byte("note")) {
			t.Errorf("%s showed pictures of the widths %v, and answered %s", code, widths, result.Object)
		}
	}
}

func TestPicturesLeaveTheValueAsItIs(t *testing.T) {
	answer := run(t, `[await call_tool("snapshot"), await call_tool("screenshots") == ""]`, Limits{}, pictureTools)
	expectResult(t, answer, `[{"width":1},true]`)
	expect(t, answer, "note", "show(value)")
}

func TestAValueWithPicturesWorksLikeAnyOther(t *testing.T) {
	expectResult(t, run(t, `import copy, dataclasses, pickle, pprint, re
Box = dataclasses.make_dataclass("Box", ["value"])
uses = [json.dumps, lambda v: json.dumps(v, indent=1, sort_keys=True), copy.copy, copy.deepcopy, lambda v: pickle.loads(pickle.dumps(v)),
        repr, str, "{}".format, pprint.pformat, len, bool, lambda v: dataclasses.asdict(Box(v)), lambda v: type(v).__name__]
shot, page = await call_tool("snapshot"), await call_tool("long_page")
for value, plain in [(shot, {"width": 1}), (page, "word " * 100_000), (await call_tool("screenshots"), "")]:
    assert isinstance(value, type(plain))
    for use in uses:
        assert use(value) == use(plain), use
match shot:
    case {"width": width}:
        return [width, shot | {"height": 2}, {**shot}, re.match(r"\w+", page)[0], {page: 3}[str(page)]]`, Limits{}, pictureTools),
		`[1,{"width":1,"height":2},{"width":1},"word",3]`)
}

func TestShowRefuses(t *testing.T) {
	cut := base64.StdEncoding.EncodeToString(pngOfWidth(6)[:45])
	for code, want := range map[string]string{
		`show(await call_tool("text"))`:             "this str holds no picture",
		`show("/tmp/a.png")`:                        "this str holds no picture",
		`show(type(await call_tool("snapshot"))())`: "this dict holds no picture",
		`show(None)`:                                "this NoneType holds no picture",
		`show(call_tool("snapshot"))`:               "never awaited",
		`show(b"<svg/>")`:                           "not a whole PNG",
		`show("` + cut + `")`:                       "not a whole PNG",
		`show([await call_tool("snapshot")] * 21)`:  "at most 20 pictures",
		`a = []; a += [a] * 50; show(a)`:            "this list holds no picture",
	} {
		expect(t, run(t, code, Limits{}, pictureTools), "error.message", want, "error.evidence.line", "1")
	}
}
