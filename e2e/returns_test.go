package e2e

import (
	"encoding/base64"
	"fmt"
	"image"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/data/picture"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func returnsOf(c *testkit.Client, tool string) string {
	return c.Must("describe_tools", map[string]any{"names": []string{tool}}).Get("tools.0.returns").Str
}

func TestWhatAToolGaveIsKnownWithoutItsValues(t *testing.T) {
	t.Parallel()
	p, _, c := withFake(t, "")
	wantEqual(t, "before a call", returnsOf(c, "app__arguments"), "")
	c.Must("app__arguments", `{"items":[{"id":7,"title":"Harbour"}],"members":{"ann@example.com":{"role":"admin"}}}`)
	c.Must("app__arguments", `{"items":[],"members":{}}`)
	const want = "{items: {id: number, title: string}[], members: {[key]: {role: string}}} (as last seen)"
	wantEqual(t, "the outline", returnsOf(c, "app__arguments"), want)
	wantText(t, c.Must("search_tools", `{"query":"app__arguments"}`).Get("tools.0.signature").Str, ") -> "+want)

	c.Must("execute", map[string]string{"code": `len(await call_tool("app__big", {"bytes": 5_000_000}))`})
	wantEqual(t, "a large result", returnsOf(c, "app__big"), "string (as last seen)")

	p.Run("stop")
	wantText(t, p.Run("describe", "app__arguments"), "Returns: "+want)
	stored, err := os.ReadFile(filepath.Join(p.Home, "answers.json"))
	if err != nil {
		t.Fatal(err)
	}
	wantNoText(t, string(stored), "Harbour", "ann@", "admin")
}

func TestNobodyLearnsFromAnothersCalls(t *testing.T) {
	t.Parallel()
	h := newWebHub(t, "[roles.bot]")
	one, two := h.as("one", "bot"), h.as("two", "bot")
	one.call("app__arguments", `{"count":1}`)
	var known []string
	for _, client := range []*webHub{h, one, two} {
		known = append(known, client.call("describe_tools", `{"names":["app__arguments"]}`).Get("tools.0.returns").Str)
	}
	wantEqual(t, "what each knows", strings.Join(known, ";"), ";{count: number} (as last seen);")
}

func TestADescriptionThatIsWrongIsAddedTo(t *testing.T) {
	t.Parallel()
	gitea, p := testkit.StartGitea(t), testkit.NewProduct(t)
	p.Configure("[policy]\npreset = \"trusted\"\n")
	p.Run("add", "gitea", "--openapi", gitea.URL+"/swagger.v1.json", "--header", "Authorization: token "+gitea.Token)
	c := p.Connect()
	c.Must("gitea__createCurrentUserRepo", `{"name":"plans","auto_init":true}`)
	c.Must("gitea__repoCreateFile", map[string]string{"owner": "owner", "repo": "plans", "filepath": "art/noise.png", "content": base64.StdEncoding.EncodeToString(noisePNG(t))})
	// The description has only the reply for a file.
	wantNoText(t, returnsOf(c, "gitea__repoGetContents"), "}[]")
	c.Must("gitea__repoGetContents", `{"owner":"owner","repo":"plans","filepath":"art"}`)
	wantText(t, returnsOf(c, "gitea__repoGetContents"), "}|{", "}[]")

	shown := c.Must("execute", map[string]string{"code": `show(await call_tool("gitea__repoGetRawFile", {"owner": "owner", "repo": "plans", "filepath": "art/noise.png"}))`})
	wantEqual(t, "the picture", shown.Result.Get("content.1.mimeType").Str, "image/jpeg")
}

func TestPicturesAndSketchesOfRealServers(t *testing.T) {
	t.Parallel()
	p, folder := withRealServers(t)
	p.WriteFile("data/noise.png", string(noisePNG(t)))
	c := p.Connect()
	answer := c.Must("execute", map[string]string{"code": fmt.Sprintf(`
show(await call_tool("everything__get-tiny-image"))
noise = await call_tool("files__read_media_file", {"path": %q})
show([noise, noise])`, filepath.Join(folder, "noise.png"))})
	wantEqual(t, "the pictures", answer.Result.Get(`content.#(type=="image")#.mimeType`).Raw, `["image/png","image/jpeg","image/jpeg"]`)
	wantEqual(t, "fits a client", len(answer.Result.Raw) < 1_000_000, true)
	wantEqual(t, "the sketch", returnsOf(c, "everything__get-tiny-image"), "string and a picture to show() (as last seen)")

	for _, hit := range c.Must("search_tools", `{"source":"memory","limit":100}`).Get("tools").Array() {
		wantText(t, hit.Get("signature").Str, ") -> {")
	}
}

// noisePNG does not compress, so it is larger than any answer.
func noisePNG(t *testing.T) []byte {
	noise := image.NewGray(image.Rect(0, 0, 1200, 1200))
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise.Pix)
	encoded, err := picture.PNG(noise)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}
