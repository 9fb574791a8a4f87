package signin

import (
	_ "embed"
	"fmt"
	"html"
	"io"
	"net/http"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
)

const stylePath = "/oauth/page.css"

// contentPolicy has no form-action, because browsers would apply it to the redirect that takes a code to its client.
const contentPolicy = "default-src 'none'; style-src 'self'; img-src 'self'; base-uri 'none'; frame-ancestors 'none'"

//go:embed page.css
var pageStyle string

const pageStart = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>%[1]s · Vantage</title>
<link rel="icon" href="/icon.svg">
<link rel="stylesheet" href="/base.css">
<link rel="stylesheet" href="` + stylePath + `">
<main>
<img src="/icon.svg" alt="" width="44">
<h1>%[1]s</h1>`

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
	// Link leads on. Its Value is a path of the hub.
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
	page.writeTo(w)
}

// writeTo does without html/template, whose use of reflection keeps the linker from dropping any unused method of the program.
func (p Page) writeTo(w io.Writer) {
	write := func(markup string, texts ...string) {
		escaped := make([]any, len(texts))
		for i, text := range texts {
			escaped[i] = html.EscapeString(display.Line(text))
		}
		fmt.Fprintf(w, markup+"\n", escaped...)
	}
	write(pageStart, p.Title)
	for _, paragraph := range p.Text {
		write(`<p class="muted">%s</p>`, paragraph)
	}
	if len(p.Facts) > 0 {
		write(`<dl class="panel">`)
		for _, fact := range p.Facts {
			write(`<div class="row"><dt class="muted">%s</dt><dd>%s</dd></div>`, fact.Name, fact.Value)
		}
		write(`</dl>`)
	}
	if p.Caution != "" {
		write(`<p class="banner">%s</p>`, p.Caution)
	}
	if len(p.Buttons) > 0 {
		write(`<form method="post" class="controls">`)
		for name, value := range p.Hidden {
			write(`<input type="hidden" name="%s" value="%s">`, name, value)
		}
		for _, button := range p.Buttons {
			write(`<button name="choice" value="%s" class="%s">%s</button>`, button.Value, map[bool]string{true: "primary"}[button.Primary], button.Label)
		}
		write(`</form>`)
	}
	if p.Link.Value != "" {
		write(`<p><a href="%s">%s</a></p>`, localPath(p.Link.Value), p.Link.Name)
	}
	write(`</main>`)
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
