package openapi

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/source"
	"github.com/vantage-mcp/vantage-mcp/internal/source/openapi/spec"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
	"github.com/vantage-mcp/vantage-mcp/internal/system/spool"
)

const (
	// maxMedia is the largest image or sound that is shown to a model. In base64 it is the 5 MB that model APIs take.
	maxMedia = 3_750_000
	// maxForScript is the largest body that a script gets in memory. A larger one reaches it as a file.
	maxForScript = 256 << 10
	maxHeader    = 8000
	streamBuffer = 256 << 10
)

// A reply is an app's response while it is turned into a result.
type reply struct {
	*endpoint
	*http.Response
	call *catalog.Call
	body io.Reader // in UTF-8 if it is text, and without the credentials
}

// readable converts a body of text to UTF-8, and removes the credentials from any body.
func (r redactor) readable(body io.Reader, mediaType string) io.Reader {
	body = secrets.RedactReader(body, r)
	// Some frameworks add a charset to every media type, even to that of a picture.
	kind, parameters := parseMediaType(mediaType)
	encoding, err := htmlindex.Get(parameters["charset"])
	if err != nil || encoding == unicode.UTF8 || !spec.IsText(kind) {
		return body
	}
	if label, ok := encoding.(*charmap.Charmap); ok && spec.IsJSON(kind) {
		body = &labelledJSON{body: bufio.NewReader(body), label: label}
	} else {
		body = transform.NewReader(body, unicode.BOMOverride(encoding.NewDecoder()))
	}
	return secrets.RedactReader(body, r) // decoding may reveal a credential, as it does from UTF-16
}

// An envelope is the JSON form of a response with its status and headers.
type envelope struct {
	Status  int               `json:"status"`
	Headers map[string]string `json:"headers,omitzero"`
	Body    jsontext.Value    `json:"body,omitzero"`
}

// A binary is a body that is not text.
type binary struct {
	MIMEType string `json:"mimeType"`
	Bytes    int64  `json:"bytes"`
	Data     []byte `json:"base64,omitzero"`
}

// isPagingOrLocation reports whether a header tells of further pages, or of the address of something that was created.
func isPagingOrLocation(name string) bool {
	has := func(word string) bool { return strings.Contains(name, word) }
	return name == "link" || name == "content-range" || strings.HasSuffix(name, "location") ||
		slices.ContainsFunc([]string{"page", "paging", "pagination", "total", "cursor", "next", "more", "offset", "continuation"}, has) && !has("nextjs")
}

// headers returns the wanted headers by their lower-case names, or nil if there are none.
func (r *reply) headers(wanted func(name string) bool) (chosen map[string]string) {
	for name, values := range r.Header {
		if name = strings.ToLower(name); wanted(name) {
			if chosen == nil {
				chosen = map[string]string{}
			}
			chosen[name] = display.Shorten(r.Secrets.Redact(strings.Join(values, ", ")), maxHeader)
		}
	}
	return chosen
}

func (r *reply) wantsHeaders() bool {
	return r.Method == http.MethodHead || slices.ContainsFunc(r.Fields, func(field spec.Field) bool {
		return field.In == spec.NotSent && gjson.GetBytes(r.call.Arguments, gjson.Escape(field.Argument)).Bool()
	})
}

// result reads the body of a successful response. A body that is too large to return directly is streamed to the spool.
func (r *reply) result() (*catalog.Result, error) {
	head := envelope{Status: r.StatusCode, Headers: r.headers(isPagingOrLocation)}
	if r.wantsHeaders() {
		head.Headers = r.headers(func(name string) bool { return isPagingOrLocation(name) || !secrets.LooksSecret(name) })
	}
	note, err := rawjson.Marshal(head)
	if err != nil {
		return nil, err
	}
	kind, _ := parseMediaType(r.Header.Get("Content-Type"))
	room, block := max(512, r.ResultBytes()-len(note)-1), blockFor(kind)
	if r.call.Caller.Script != nil {
		room, block = maxForScript, ""
	} else if block != "" {
		room = maxMedia
	}
	start, err := io.ReadAll(io.LimitReader(r.body, int64(room)+1))
	if err != nil {
		return nil, err
	}
	whole := len(start) <= room
	if len(start) > 0 && !isText(kind, start, whole) {
		return r.binaryResult(binary{MIMEType: cmp.Or(kind, "application/octet-stream"), Data: start}, whole, block, head)
	}
	// Some apps send JSON under another name, but a text file stays text even if it holds JSON.
	mayBeJSON := spec.IsJSON(kind) || kind == "" || r.OnlyJSON
	if mayBeJSON {
		start = bytes.TrimPrefix(start, []byte("\uFEFF"))
	}
	if !whole {
		return r.storedResult(io.MultiReader(bytes.NewReader(start), r.body), mayBeJSON, head, note)
	}
	switch scanner := wire.Scan(start, source.MaxResultDepth); {
	case len(start) == 0 && (mayBeJSON || r.StatusCode != http.StatusOK || r.Method == http.MethodHead):
		head.Body, start = jsontext.Value("null"), nil
	case mayBeJSON && cmp.Or(scanner.Skip(), scanner.End()) == nil:
		head.Body = bytes.TrimSpace(start)
	default:
		head.Body = wire.Quote(string(start))
	}
	if r.wantsHeaders() {
		return &catalog.Result{Object: rawjson.SetMember(note, "body", head.Body)}, nil
	}
	var blocks [][]byte
	if len(start) > 0 {
		blocks = append(blocks, catalog.TextBlock(start))
	}
	if len(start) == 0 || head.Headers != nil {
		blocks = append(blocks, catalog.TextBlock(note))
	}
	return &catalog.Result{Wire: catalog.Compose(blocks...), Parsed: head.Body}, nil
}

// blockFor returns the type of MCP block in which a model takes a media type, or "".
func blockFor(kind string) string {
	switch kind {
	case "image/png", "image/jpeg", "image/gif", "image/webp":
		return "image"
	case "audio/mpeg", "audio/wav", "audio/ogg", "audio/flac":
		return "audio"
	}
	return ""
}

// isText reports whether a body is text. It checks the bytes as well as the media type, so that binary data is never
// mangled by being read as UTF-8.
func isText(kind string, start []byte, whole bool) bool {
	return spec.IsJSON(kind) || (spec.IsText(kind) || kind == "") && isUTF8(start, whole) && !bytes.Contains(start, []byte{0})
}

// spoolFrom returns a spool file with whatever write writes.
func (r *reply) spoolFrom(write func(io.Writer) error) (*spool.File, error) {
	create := r.Spool.Create
	if r.call.Caller.Script != nil {
		create = r.Spool.CreateScratch
	}
	file, err := create(spool.Text)
	if err != nil {
		return nil, err
	}
	defer file.Abort()
	buffered := bufio.NewWriterSize(file, streamBuffer)
	if err := cmp.Or(write(buffered), buffered.Flush()); err != nil {
		return nil, err
	}
	return file.Finish()
}

func (r *reply) storedResult(body io.Reader, isJSON bool, head envelope, note jsontext.Value) (*catalog.Result, error) {
	file, err := r.spoolFrom(func(out io.Writer) error {
		if isJSON {
			scanner := wire.ScanStream(io.TeeReader(body, out), source.MaxResultDepth)
			err := cmp.Or(scanner.Skip(), scanner.End())
			if isJSON = err == nil; err != nil && !errors.Is(err, wire.ErrSyntax) {
				return err
			}
		}
		_, err := io.Copy(out, body)
		return err
	})
	if err != nil {
		return nil, err
	}
	if isJSON {
		file.Kind = spool.JSON
	}
	if r.wantsHeaders() {
		return &catalog.Result{Object: note, Files: map[string]*spool.File{"body": file}}, nil
	}
	result := &catalog.Result{Wire: catalog.Compose(), Files: map[string]*spool.File{catalog.TextPart: file}}
	if head.Headers != nil {
		result.Wire = catalog.Compose(catalog.TextBlock(note))
	}
	return result, nil
}

// binaryResult returns an image or a sound as an MCP block of that type, and any other bytes in base64.
func (r *reply) binaryResult(body binary, whole bool, block string, head envelope) (result *catalog.Result, err error) {
	result, body.Bytes = &catalog.Result{}, int64(len(body.Data))
	var media jsontext.Value
	switch {
	case whole && block != "":
		if result.Parsed, err = rawjson.Marshal(body); err == nil {
			media, err = rawjson.Marshal(map[string]any{"type": block, "mimeType": body.MIMEType, "data": body.Data})
		}
		body.Data = nil
	case !whole || r.call.Caller.Script == nil && base64.StdEncoding.EncodedLen(len(body.Data)) > r.ResultBytes()/2:
		var file *spool.File
		file, err = r.spoolFrom(func(out io.Writer) (err error) {
			encoder := base64.NewEncoder(base64.StdEncoding, out)
			body.Bytes, err = io.Copy(encoder, io.MultiReader(bytes.NewReader(body.Data), r.body))
			return cmp.Or(err, encoder.Close())
		})
		body.Data, result.Files = nil, map[string]*spool.File{"base64": file}
	}
	if err != nil {
		return nil, err
	}
	answer := struct {
		binary
		Status  int               `json:"status,omitzero"`
		Headers map[string]string `json:"headers,omitzero"`
	}{binary: body, Headers: head.Headers}
	if r.wantsHeaders() {
		answer.Status = head.Status
	}
	if result.Object, err = rawjson.Marshal(answer); media != nil {
		result.Wire, result.Object = catalog.Compose(media, catalog.TextBlock(result.Object)), nil
	}
	return result, err
}
