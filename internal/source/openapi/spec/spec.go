// Package spec turns an OpenAPI description (Swagger 2.0, OpenAPI 3.0 to 3.2; JSON or YAML) into operations. Each has
// one self-contained JSON Schema for its arguments, and says where in the request each argument goes.
//
// It reads the JSON text in place and builds no model of the whole description. So parts that no operation uses cost
// nothing, and a mistake affects only the operations that use the faulty part.
package spec

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/shape"
)

const (
	// MaxBytes limits the size of a description, and also the total size of the tools made from it.
	MaxBytes      = 64 << 20
	maxOperations = 50_000
	// MethodQuery is a read that has a body.
	MethodQuery = "QUERY"
	// WithHeaders is the argument that asks for the status and headers along with the body.
	WithHeaders = "with_headers"
)

// A Description is what the hub needs of an API.
type Description struct {
	About      string      `json:"about"`
	Server     string      `json:"server"` // may be relative, or empty
	Keys       []Key       `json:"keys"`
	Login      Login       `json:"login"`
	Operations []Operation `json:"operations"`
	// LeftOut says of each operation that could not be converted which it is, and why.
	LeftOut []string `json:"left_out"`
	// Repairs has a sentence for each kind of flaw that was worked around.
	Repairs []string `json:"repairs"`
}

// A Key is a place where the API takes an API key.
type Key struct {
	In   Place  `json:"in"`
	Name string `json:"name"`
}

// An Operation is one tool.
type Operation struct {
	Name        string           `json:"name"`
	Description string           `json:"description"`
	Category    catalog.Category `json:"category"`
	Schema      jsontext.Value   `json:"schema"`
	Returns     shape.Sketch     `json:"returns,omitzero"`

	Method string `json:"method"`
	// Path is a template, in which {name} is one segment and {+name} may be several.
	Path   string `json:"path"`
	Query  string `json:"query,omitzero"`  // a fixed query that the description wrote into the path
	Server string `json:"server,omitzero"` // set if the operation has a server of its own
	Accept string `json:"accept,omitzero"`
	// OnlyJSON is set if every reply that the description lists is JSON with a schema.
	OnlyJSON bool    `json:"only_json,omitzero"`
	Fields   []Field `json:"fields,omitzero"`
	Body     Body    `json:"body,omitzero"`
	// OtherBodies are the formats that a call may choose instead of Body.
	OtherBodies []Body `json:"other_bodies,omitzero"`
	// DeclaresLink is set if the description lists a Link header, so a reply without one is the last page.
	DeclaresLink bool `json:"declares_link,omitzero"`
}

// size returns the total length of the operation's texts that have no limit of their own.
func (o *Operation) size() int {
	size := len(o.Schema) + len(o.Description) + len(o.Server) + len(o.Accept) + len(o.Returns.Short) + len(o.Returns.Full)
	for _, field := range o.Fields {
		size += len(field.Name) + len(field.Style) + len(field.MediaType) + len(field.Default)
		for _, example := range field.Examples {
			size += len(example)
		}
	}
	for _, body := range o.Bodies() {
		size += len(body.MediaType)
		for name, member := range body.Members {
			size += len(name) + len(member.Style) + len(member.MediaType)
		}
	}
	return size
}

// Bodies returns every format of the body, the preferred one first.
func (o *Operation) Bodies() []Body { return append([]Body{o.Body}, o.OtherBodies...) }

// A Place is where in a request a value goes.
type Place string

const (
	InPath     Place = "path"
	InQuery    Place = "query"
	InHeader   Place = "header"
	InCookie   Place = "cookie"
	WholeQuery Place = "querystring"
	BodyType   Place = "format" // chooses among the operation's bodies
	InBody     Place = "member" // one member of the body
	WholeBody  Place = "body"
	NotSent    Place = "nowhere" // an argument for the hub itself, such as WithHeaders
)

// A Field says where one argument goes.
type Field struct {
	Argument string `json:"argument"`
	In       Place  `json:"in"`
	Name     string `json:"name"`
	// Default is sent for a required parameter that a call leaves out.
	Default jsontext.Value `json:"default,omitzero"`
	// Examples are the values that the description shows for it. They are accepted even if its schema refuses them.
	Examples []jsontext.Value `json:"examples,omitzero"`
	// Unlisted is set for a member of the body that is read-only, or that only an example names. The schema does not offer
	// it, but a call may hold it, as it does when an agent sends back an object that it has read.
	Unlisted bool `json:"unlisted,omitzero"`
	Encoding
}

// An Encoding says how a value is written.
type Encoding struct {
	Style   string `json:"style,omitzero"` // as in OpenAPI 3, or "json" or "tabDelimited"
	Explode bool   `json:"explode,omitzero"`
	// Styled is set if a member of a form has a style of its own. Without one, an object is sent as JSON.
	Styled    bool   `json:"styled,omitzero"`
	File      bool   `json:"file,omitzero"`
	MediaType string `json:"media_type,omitzero"` // of a part
}

// A Format is a way to write a body.
type Format string

const (
	JSON      Format = "json"
	Form      Format = "form"
	Multipart Format = "multipart"
	Raw       Format = "raw"
)

// A Body describes what an operation takes. It is zero if that is nothing.
type Body struct {
	Format    Format `json:"format"`
	MediaType string `json:"media_type"`
	// Types are the JSON types of a whole body in this format, or none if it may be of any type.
	Types []string `json:"types,omitzero"`
	// ByMembers is set if the body's members are arguments of their own.
	ByMembers bool `json:"by_members,omitzero"`
	// FileTypes are the media types that the operation takes for a body that is a file.
	FileTypes []string `json:"file_types,omitzero"`
	// Always is set if a body goes out even when no argument fills it.
	Always bool `json:"always,omitzero"`
	// RequiredArguments are those that an optional body must have if it is sent.
	RequiredArguments []string `json:"needs,omitzero"`
	// Members holds the encodings of a form's members.
	Members map[string]Encoding `json:"members,omitzero"`
}

// Options are the owner's settings that affect the tools.
type Options struct {
	// Supplied lists the parameters that the owner sets, which agents must not see.
	Supplied []Key
	// SuppliesKey is set if the owner gives the API key that the description asks for.
	SuppliesKey bool
	// HasCredentials is set if the owner gives credentials of any kind.
	HasCredentials bool
	// ConsentFlag names the argument that only an approval may set. Every parameter and member of that name shares that one
	// argument.
	ConsentFlag string
}

// Convert reads a description.
func Convert(ctx context.Context, input Input, options Options) (*Description, error) {
	doc, err := parse(ctx, input)
	if err != nil {
		return nil, err
	}
	c := converter{document: doc, Options: options, commonServer: doc.server(), names: map[string]bool{}, repairLog: repairLog{}, scopes: map[string]map[string]bool{}}
	c.replies = newReplyReader(doc)
	info := doc.root["info"].Map()
	description := &Description{About: strings.TrimSpace(info["title"].Str + "\n" + display.Shorten(info["description"].Str, 600)), Server: c.commonServer, Keys: doc.keys()}
	if options.SuppliesKey {
		c.Supplied = slices.Concat(c.Supplied, description.Keys)
	}
	size := 0
	paths, err := doc.target(doc.root["paths"])
	if err != nil {
		return nil, fmt.Errorf("its paths: %w", err)
	}
	for path, item := range paths.ForEach {
		if strings.HasPrefix(path.Str, "x-") {
			continue
		}
		operations, leftOut := c.pathItem(path.Str, item)
		description.Operations, description.LeftOut = append(description.Operations, operations...), append(description.LeftOut, leftOut...)
		for _, operation := range operations {
			size += operation.size()
		}
		switch {
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case doc.readErr != nil:
			return nil, doc.readErr
		case size > MaxBytes:
			return nil, fmt.Errorf("its tools take more than %d MiB", MaxBytes>>20)
		case len(description.Operations)+len(description.LeftOut) > maxOperations:
			return nil, fmt.Errorf("it has more than %d operations", maxOperations)
		}
	}
	if len(description.Operations)+len(description.LeftOut) == 0 {
		return nil, errors.New("it has no operations under paths")
	}
	if repaired := doc.files.repaired; repaired != nil {
		c.repairLog[repairCharacters] = slices.Sorted(slices.Values(repaired))
	}
	description.Login, description.Repairs = c.login(), c.repairLog.lines()
	return description, nil
}
