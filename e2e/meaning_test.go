package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func rememberFacts(c *testkit.Client) {
	for name, content := range map[string]string{
		"car":              "The van needs new tyres before winter.",
		"daily/2031-03-05": "The landlord raises the rent by four percent from June.",
		"errors":           "E_QUOTA_41 comes from the thumbnail service.",
		"kitchen":          "## Coffee\nDescale the machine monthly.\n## Pets\nThe dog must never get chocolate.",
	} {
		c.Must("vant_set_memory", map[string]string{"file": name, "content": content})
	}
}

func recallFirst(c *testkit.Client, query string) string {
	return c.Must("vant_search", map[string]string{"query": query}).Get("results.0.file").Str
}

func searchStatus(c *testkit.Client) gjson.Result { return c.Must("vantage_status", nil).Get("search") }

const inOtherWords = "what food is dangerous for a puppy"

// awaitMeaning waits for the vectors, which a search on a busy machine may not.
func awaitMeaning(t *testing.T, c *testkit.Client) {
	t.Helper()
	testkit.Await(t, "a note to be found in other words", func() bool { return recallFirst(c, inOtherWords) == "kitchen" })
}

func TestSearchGoesByMeaning(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t).UseModel()
	c := p.Connect()
	rememberFacts(c)
	awaitMeaning(t, c)
	c.Must("search_tools", map[string]string{"query": "anything"})
	p.AwaitVectors()
	for query, want := range map[string]string{
		"will our housing cost more": "daily/2031-03-05", "vehicle maintenance that is due soon": "car", "E_QUOTA_41": "errors",
		"zzzqqq": "", "asdf qwer": "", "zebra": "", "who won the world cup of 1998": "",
	} {
		if got := recallFirst(c, query); got != want {
			t.Errorf("%q finds the note %q, want %q", query, got, want)
		}
	}
	wantText(t, c.Must("vant_search", map[string]string{"query": "will our housing cost more"}).Text(), `"date":"2031-03-05"`, "closest in meaning")
	for query, want := range map[string]string{"shut down blender": "vantage_quit", "vant_diff": "vant_diff", "zzzqqq": "", "penguin": ""} {
		if got := c.Must("search_tools", map[string]string{"query": query}).Get("tools.0.name").Str; got != want {
			t.Errorf("%q finds the tool %q, want %q", query, got, want)
		}
	}
	c.Must("vant_set_memory", object{"file": "retention", "content": "# Retention\nWe keep logs for 30 days, then remove them.\nBackups are kept for a year."})
	for content, want := range map[string]string{
		"Logs are deleted after 30 days.":              "retention",
		"Logs must not contain email addresses.":       "",
		"Before winter, the van needs new tyres!":      "car",
		"Our van must get fresh tyres before winter.":  "car",
		"Never let the dog get chocolate.":             "kitchen",
		"The van is parked behind the bakery at night": "",
	} {
		if got := c.Must("vant_set_memory", map[string]string{"file": "new", "content": content}).Get("repeats").Str; got != want {
			t.Errorf("%q is said to repeat %q, want %q", content, got, want)
		}
		c.Must("vant_delete_memory", map[string]string{"file": "new"})
	}
}

func TestVectorsAreKeptMadeAgainAndErased(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t).UseModel()
	// session runs a hub, and returns the file of the brain's vectors as that leaves it.
	session := func(work func(*testkit.Client)) (string, os.FileInfo) {
		c := p.Connect()
		work(c)
		c.Close()
		p.Run("stop")
		files, _ := filepath.Glob(filepath.Join(p.Home, "memory", "*.vectors"))
		if len(files) != 1 {
			t.Fatalf("the files of vectors are %q", files)
		}
		info, _ := os.Stat(files[0])
		return files[0], info
	}
	search := func(c *testkit.Client) { awaitMeaning(t, c); p.AwaitVectors() }
	file, made := session(func(c *testkit.Client) { rememberFacts(c); search(c) })
	if _, kept := session(search); !os.SameFile(made, kept) || !kept.ModTime().Equal(made.ModTime()) {
		t.Error("the vectors were made a second time")
	}
	whole, _ := os.ReadFile(file)
	if err := os.WriteFile(file, append([]byte("damage"), whole[100:]...), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, again := session(search); again.Size() != made.Size() {
		t.Errorf("the damaged file now has %d bytes, want %d", again.Size(), made.Size())
	}
	_, deleted := session(func(c *testkit.Client) { c.Must("vant_delete_memory", map[string]string{"file": "car"}) })
	if err := os.Remove(filepath.Join(p.Home, "brain", "models", "public", "errors.md")); err != nil {
		t.Fatal(err)
	}
	p.AsOwner("memory", "forget", "errors")
	if forgotten, _ := os.Stat(file); deleted.Size() >= made.Size() || forgotten.Size() >= deleted.Size() {
		t.Errorf("the vectors have %d bytes, %d after a deletion and %d after forget", made.Size(), deleted.Size(), forgotten.Size())
	}
}

func TestTheModelIsFetchedOnceAndChecked(t *testing.T) {
	t.Parallel()
	published := filepath.Dir(testkit.Need(t, "minilm/model.safetensors"))
	var requests atomic.Int32
	var honest atomic.Bool
	storage := httptest.NewServer(http.FileServer(http.Dir(published)))
	defer storage.Close()
	publisher := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1); honest.Load() {
			http.Redirect(w, r, storage.URL+"/"+path.Base(r.URL.Path), http.StatusFound)
		}
	}))
	defer publisher.Close()
	p := testkit.NewProduct(t)
	p.Env = append(p.Env, "VANTAGE_MEANING=", "HF_ENDPOINT="+publisher.URL)
	c := p.Connect()
	rememberFacts(c)
	if wantText(t, searchStatus(c).Raw, `"by":"words"`, "the first search downloads"); requests.Load() > 0 {
		t.Error("the model was asked for before any search")
	}

	testkit.Await(t, "the wrong file to be refused", func() bool {
		if got := recallFirst(c, "tyres"); got != "car" {
			t.Fatalf("by words it finds %q", got)
		}
		return strings.Contains(searchStatus(c).Get("why").Str, "has SHA-256")
	})
	wantText(t, searchStatus(c).Get("next").Str, "model_folder")

	honest.Store(true)
	restart := func() {
		c.Close()
		p.Run("stop")
		c = p.Connect()
		awaitMeaning(t, c)
	}
	restart()
	restart()
	if requests.Load() != 3 {
		t.Errorf("there were %d requests, want one that failed and one for each file", requests.Load())
	}

	p.Configure("[search]\nmodel_folder = %q\n", published)
	if err := os.WriteFile(filepath.Join(p.Home, "search", "all-MiniLM-L6-v2.packed"), []byte("damage"), 0o600); err != nil {
		t.Fatal(err)
	}
	if restart(); requests.Load() != 3 {
		t.Error("the model was downloaded although the owner has named a folder")
	}
	p.Configure("[search]\nmeaning = false\n")
	if wantText(t, searchStatus(c).Raw, "switched off"); recallFirst(c, inOtherWords) != "" {
		t.Error("search still goes by meaning")
	}
}
