package signin

import (
	_ "embed"
	"html/template"
	"net/http"
	"strings"
	"sync"

	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
)

const stylePath = "/oauth/page.css"

// contentPolicy has no form-action, because browsers would apply it to the redirect that takes a code to its client.
const contentPolicy = "default-src 'none'; style-src 'self'; img-src 'self'; base-uri 'none'; frame-ancestors 'none'"

var (
	//go:embed page.html
	pageText string
	//go:embed page.css
	pageStyle string

	pageTemplate = sync.OnceValue(func() *template.Template {
		return template.Must(template.New("").Funcs(template.FuncMap{"line": display.Line}).Parse(pageText))
	})
)

// A Page is a message or a question in the console's look. It needs no script, and all that it holds is shown as text.
type Page struct {
	Title string
	// Text has the paragraphs.
	Text  []string
	Facts []Fact
	// Caution stands out, above the buttons.
	Caution string
	// Buttons post the field choice, and Hidden, to the page's own address.
	Buttons []Button
	Hidden  map[string]string
	// Link leads on, if its Value is a path of the hub.
	Link Fact
}

// A Fact is a value with its label.
type Fact struct{ Name, Value string }

// A Button is one answer to a page's question.
type Button struct {
	Label, Value string
	Primary      bool
}

// ShowPage answers with a page that no other site can frame.
func ShowPage(w http.ResponseWriter, status int, page Page) {
	for name, value := range map[string]string{
		"Content-Type": "text/html; charset=utf-8", "Content-Security-Policy": contentPolicy, "X-Frame-Options": "DENY",
		"X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin", "Cache-Control": "no-store",
	} {
		w.Header().Set(name, value)
	}
	w.WriteHeader(status)
	pageTemplate().Execute(w, page) //nolint:errcheck // the browser has left
}

// ShowProblem answers with a page that gives an error as a sentence.
func ShowProblem(w http.ResponseWriter, status int, title string, err error) {
	ShowPage(w, status, Page{Title: title, Text: []string{sentence(err)}})
}

func sentence(err error) string {
	text := display.Shorten(err.Error(), 1000)
	return strings.ToUpper(text[:1]) + strings.TrimSuffix(text[1:], ".") + "."
}

func serveStyle(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/css; charset=utf-8")
	w.Write([]byte(pageStyle)) //nolint:errcheck // the browser has left
}
