package clientfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"
	"github.com/tidwall/gjson"
)

// A jsonDocument is edited by splicing its text at the offsets that the parser found.
type jsonDocument struct {
	text []byte
	// plain has the same offsets, with spaces for the byte order mark, comments and trailing commas.
	plain   []byte
	root    hujson.Value
	newline string
}

// A member is an object's member or, without a name, a list's item.
type member struct {
	name  string
	start int
	value *hujson.Value
}

func parseJSON(text []byte, syntax Syntax) (*jsonDocument, error) {
	d := &jsonDocument{text: text, newline: newlineOf(text)}
	if isTooDeep(text) {
		return nil, errors.New("it is nested too deeply")
	}
	// The parser wants a line end after a last comment.
	source := bytes.Clone(text)
	if last := text[bytes.LastIndexByte(text, '\n')+1:]; bytes.Contains(last, []byte("//")) {
		source = append(source, '\n')
	}
	if bytes.HasPrefix(source, []byte(byteOrderMark)) {
		copy(source, "   ")
	}
	var err error
	if d.root, err = hujson.Parse(source); err != nil {
		if _, notBlank := hujson.Parse(append(source, "{}"...)); notBlank != nil {
			return nil, errors.New(strings.TrimPrefix(err.Error(), "hujson: "))
		}
		if len(bytes.TrimSpace(source)) > 0 && !bytes.HasSuffix(text, []byte("\n")) {
			text = slices.Concat(text, []byte(d.newline))
		}
		return parseJSON(slices.Concat(text, []byte("{}"+d.newline)), syntax)
	}
	if d.root.Value.Kind() != '{' {
		return nil, errors.New("it does not hold a JSON object")
	}
	if d.plain = source; !d.root.IsStandard() {
		d.plain, _ = hujson.Standardize(bytes.Clone(source))
	}
	return d, d.checkSyntax(source, syntax)
}

// isTooDeep protects the parser's stack. It also counts brackets in strings, so its limit is generous.
func isTooDeep(text []byte) bool {
	depth := 0
	for _, c := range text {
		switch c {
		case '[', '{':
			if depth++; depth > 200_000 {
				return true
			}
		case ']', '}':
			depth = max(0, depth-1)
		}
	}
	return false
}

// checkSyntax refuses what the file's own program cannot read.
func (d *jsonDocument) checkSyntax(source []byte, syntax Syntax) error {
	refuse := func(at int, what string) error {
		return fmt.Errorf("line %d has %s, which the client cannot read; remove it", 1+bytes.Count(source[:at], []byte("\n")), what)
	}
	if syntax == JSONC || bytes.Equal(source, d.plain) {
		return nil
	}
	for value := range d.root.All() {
		if all := members(value); len(all) > 0 && commaAfter(all, len(all)-1) >= 0 {
			return refuse(commaAfter(all, len(all)-1), "a trailing comma")
		}
	}
	for at := range source {
		if syntax == JSON && source[at] != d.plain[at] {
			return refuse(at, "a comment")
		}
	}
	return nil
}

func members(container *hujson.Value) (all []member) {
	switch container := container.Value.(type) {
	case *hujson.Object:
		for i := range container.Members {
			m := &container.Members[i]
			all = append(all, member{m.Name.Value.(hujson.Literal).String(), m.Name.StartOffset, &m.Value})
		}
	case *hujson.Array:
		for i := range container.Elements {
			all = append(all, member{"", container.Elements[i].StartOffset, &container.Elements[i]})
		}
	}
	return all
}

// commaAfter returns the offset of the comma that follows a member, or -1.
func commaAfter(all []member, i int) int {
	if value := all[i].value; i < len(all)-1 || value.AfterExtra != nil {
		return value.EndOffset + len(value.AfterExtra)
	}
	return -1
}

// descend follows a path as far as it exists. Of two members with one name it takes the last, as the clients do.
func (d *jsonDocument) descend(path []string) (value *hujson.Value, depth int, ambiguous error) {
	value = &d.root
	for ; depth < len(path) && value.Value.Kind() == '{'; depth++ {
		named := slices.DeleteFunc(members(value), func(m member) bool { return m.name != path[depth] })
		if len(named) == 0 {
			break
		}
		if value = named[len(named)-1].value; len(named) > 1 {
			ambiguous = fmt.Errorf("%s is there twice; remove one", strings.Join(path[:depth+1], "."))
		}
	}
	return value, depth, ambiguous
}

func (d *jsonDocument) get(path []string) gjson.Result {
	value, depth, _ := d.descend(path)
	if depth < len(path) {
		return gjson.Result{}
	}
	return gjson.ParseBytes(d.plain[value.StartOffset:value.EndOffset])
}

func encodeJSON(value any, options ...json.Options) (string, error) {
	encoded, err := json.Marshal(value, append(options, json.Deterministic(true))...)
	return string(encoded), err
}

func (d *jsonDocument) set(path []string, value any) ([]byte, error) {
	encoded, err := encodeJSON(value, jsontext.SpaceAfterComma(true), jsontext.SpaceAfterColon(true))
	if err != nil {
		return nil, err
	}
	return d.paste(path, encoded)
}

func (d *jsonDocument) paste(path []string, literal string) ([]byte, error) {
	found, depth, err := d.descend(path)
	switch {
	case err != nil:
		return nil, err
	case depth == len(path):
		return slices.Concat(d.text[:found.StartOffset], []byte(literal), d.text[found.EndOffset:]), nil
	case found.Value.Kind() != '{' && found.Value.Kind() != 'n':
		return nil, fmt.Errorf("%s is not an object", strings.Join(path[:depth], "."))
	case found.Value.Kind() == '{' && depth == len(path)-1:
		return d.insert(found, hujson.String(path[depth]), literal), nil
	case found.Value.Kind() == '{':
		depth++
	}
	text, err := d.paste(path[:depth], "{}")
	if err == nil {
		d, err = parseJSON(text, JSONC)
	}
	if err != nil {
		return nil, err
	}
	return d.paste(path, literal)
}

// indentAt returns the indentation of the line that holds an offset, and whether the offset is the first thing on it.
func (d *jsonDocument) indentAt(at int) (indent string, leads bool) {
	line := d.text[bytes.LastIndexByte(d.text[:at], '\n')+1 : at]
	rest := bytes.TrimLeft(line, " \t")
	return string(line[:len(line)-len(rest)]), len(rest) == 0
}

// insert adds a last member, laid out like its neighbours.
func (d *jsonDocument) insert(container *hujson.Value, name hujson.Literal, literal string) []byte {
	if name != nil {
		literal = string(name) + ": " + literal
	}
	all, end := members(container), container.EndOffset-1
	outer, _ := d.indentAt(container.StartOffset)
	unit, spread := "", true
	if top := members(&d.root); len(top) > 0 {
		unit, spread = d.indentAt(top[0].start)
	}
	indent, from := outer+cmp.Or(unit, "  "), container.StartOffset+1
	var head []byte
	if len(all) == 0 {
		head = slices.Clone(d.text[:from])
	} else {
		last := len(all) - 1
		indent, spread = d.indentAt(all[last].start)
		if comma := commaAfter(all, last); comma >= 0 {
			head, from, literal = slices.Clone(d.text[:comma+1]), comma+1, literal+","
		} else {
			from = all[last].value.EndOffset
			head = slices.Concat(d.text[:from], []byte(","))
		}
	}
	// It goes after any comments that end the container, so that each stays with what it is about.
	comments := bytes.TrimRight(d.text[from:end], " \t\r\n")
	closing := string(d.text[from+len(comments) : end])
	switch {
	case spread || len(comments) > 0:
		literal = d.newline + indent + literal
		if len(all) == 0 && closing == "" {
			closing = d.newline + outer
		}
	case len(all) > 0:
		literal = " " + literal
	}
	return slices.Concat(head, comments, []byte(literal+closing), d.text[end:])
}

func (d *jsonDocument) remove(path []string) ([]byte, error) {
	target, _, err := d.descend(path)
	if err != nil {
		return nil, err
	}
	container, _, _ := d.descend(path[:len(path)-1])
	return d.drop(container, func(m member) bool { return m.value == target }), nil
}

// drop is the reverse of insert. Comments around the member stay.
func (d *jsonDocument) drop(container *hujson.Value, chosen func(member) bool) []byte {
	all := members(container)
	i := slices.IndexFunc(all, chosen)
	start, end := len(bytes.TrimRight(d.text[:all[i].start], " \t\r\n")), all[i].value.EndOffset
	before, after := slices.Clone(d.text[:start]), slices.Clone(d.text[end:])
	if comma := commaAfter(all, i); comma >= 0 {
		after = slices.Delete(after, comma-end, comma-end+1)
	} else if i > 0 {
		before = slices.Delete(before, commaAfter(all, i-1), commaAfter(all, i-1)+1)
	}
	rest := bytes.TrimLeft(after, " \t\r\n")
	followsComment := d.plain[start-1] == ' '
	switch {
	case len(all) == 1 && start == container.StartOffset+1 && rest[0] != '/':
		after = rest
	case (followsComment || i == 0) && !bytes.ContainsRune(after[:len(after)-len(rest)], '\n'):
		// What shared the member's line takes its place.
		before, after = append(before, d.text[start:all[i].start]...), rest
	}
	return append(before, after...)
}

func (d *jsonDocument) addItem(path []string, item string) ([]byte, error) {
	list, depth, err := d.descend(path)
	switch {
	case err != nil:
		return nil, err
	case depth < len(path) || list.Value.Kind() == 'n':
		return d.set(path, []string{item})
	case list.Value.Kind() != '[':
		return nil, fmt.Errorf("%s is not a list", strings.Join(path, "."))
	}
	return d.insert(list, nil, string(hujson.String(item))), nil
}

func (d *jsonDocument) removeItem(path []string, item string) ([]byte, error) {
	list, _, err := d.descend(path)
	if err != nil || list.Value.Kind() != '[' {
		return nil, cmp.Or(err, fmt.Errorf("%s is not a list", strings.Join(path, ".")))
	}
	return d.drop(list, func(m member) bool {
		return gjson.ParseBytes(d.plain[m.value.StartOffset:m.value.EndOffset]).String() == item
	}), nil
}

func (d *jsonDocument) cut(path []string) ([]byte, string, error) {
	value, _, _ := d.descend(path)
	text, err := d.remove(path)
	return text, string(d.text[value.StartOffset:value.EndOffset]), err
}
