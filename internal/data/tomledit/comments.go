package tomledit

import (
	"bytes"
	"reflect"
	"slices"

	"github.com/pelletier/go-toml/v2/unstable"
)

// An item is one text in a list, with its place in the file.
type item struct {
	text       string
	start, end int
}

// parse returns the nodes of a statement's own lines, comments included. Their offsets count from s.start.
func (s Statement) parse(text []byte) *unstable.Node {
	parser := unstable.Parser{KeepComments: true}
	parser.Reset(text[s.start:s.end])
	parser.NextExpression()
	return parser.Expression()
}

// commentLines returns the comments in and below some nodes, each on a line of its own.
func commentLines(text []byte, nodes ...*unstable.Node) (lines []byte) {
	for _, node := range nodes {
		if node == nil {
			continue
		}
		if node.Kind == unstable.Comment {
			lines = slices.Concat(lines, node.Data, []byte(newlineOf(text)))
		}
		for children := node.Children(); children.Next(); {
			lines = append(lines, commentLines(text, children.Node())...)
		}
	}
	return lines
}

// comments returns all the comments of a statement: those inside its value, and the one that ends it.
func (s Statement) comments(text []byte) []byte {
	node := s.parse(text)
	return commentLines(text, node, node.Next())
}

// replaceValue gives a key another value. A list of texts on several lines changes item by item, so that its comments
// stay beside their items. The comments inside any other value move to the lines above the key.
func (s Statement) replaceValue(text []byte, value any, literal []byte) ([]byte, error) {
	old := s.parse(text).Value()
	items, wasList := s.itemsOf(old)
	if wanted, isList := stringsOf(value); wasList && isList && bytes.ContainsRune(text[s.value[0]:s.value[1]], '\n') {
		return s.editList(text, items, wanted)
	}
	return slices.Concat(text[:s.start], commentLines(text, old), text[s.start:s.value[0]], literal, text[s.value[1]:]), nil
}

func (s Statement) itemsOf(list *unstable.Node) (items []item, ok bool) {
	for children := list.Children(); children.Next(); {
		switch node := children.Node(); node.Kind {
		case unstable.String:
			start := s.start + int(node.Raw.Offset)
			items = append(items, item{string(node.Data), start, start + int(node.Raw.Length)})
		case unstable.Comment:
		default:
			return nil, false
		}
	}
	return items, list.Kind == unstable.Array
}

// stringsOf takes a []string, or a []any that holds only strings, as JSON gives it.
func stringsOf(value any) (texts []string, ok bool) {
	list := reflect.ValueOf(value)
	if list.Kind() != reflect.Slice {
		return nil, false
	}
	for _, element := range list.Seq2() {
		text, ok := element.Interface().(string)
		if !ok {
			return nil, false
		}
		texts = append(texts, text)
	}
	return texts, true
}

// editList keeps the items that come next in the wanted list, drops the others, and adds the rest at the end.
func (s Statement) editList(text []byte, items []item, wanted []string) ([]byte, error) {
	closing, indent := s.value[1]-1, []byte("  ")
	edited, from := slices.Clone(text[:s.value[0]]), s.value[0]
	for _, item := range items {
		if before := lastLine(text[:item.start]); isBlank(before) {
			indent = before
		}
		comma := commaAfter(text, item.end)
		edited, from = append(edited, text[from:item.start]...), item.end
		if len(wanted) > 0 && wanted[0] == item.text {
			edited, wanted = append(edited, text[item.start:item.end]...), wanted[1:]
			if comma < 0 && len(wanted) > 0 {
				edited = append(edited, ',')
			}
			continue
		}
		if comma >= 0 {
			edited, from = append(edited, text[item.end:comma]...), comma+1
		}
		from = len(text) - len(bytes.TrimLeft(text[from:], " \t"))
		if rest, _, _ := bytes.Cut(text[from:], []byte("\n")); isBlank(rest) && isBlank(lastLine(edited)) {
			edited, from = edited[:len(edited)-len(lastLine(edited))], from+len(rest)+1 // nothing is left of its line
		}
	}
	edited = append(edited, text[from:closing]...)
	for _, added := range wanted {
		literal, err := encode(added)
		if err != nil {
			return nil, err
		}
		if !isBlank(lastLine(edited)) {
			edited = append(edited, newlineOf(text)...)
		}
		beforeBracket := lastLine(edited)
		edited = slices.Concat(edited[:len(edited)-len(beforeBracket)], indent, literal, []byte(","+newlineOf(text)), beforeBracket)
	}
	return append(edited, text[closing:]...), nil
}

// commaAfter finds the comma that follows an item, past blank space and comments. The last item may have none: -1.
func commaAfter(text []byte, at int) int {
	for ; text[at] != ']'; at++ {
		switch text[at] {
		case ',':
			return at
		case '#':
			at += bytes.IndexByte(text[at:], '\n')
		}
	}
	return -1
}

func lastLine(text []byte) []byte { return text[bytes.LastIndexByte(text, '\n')+1:] }

func isBlank(text []byte) bool { return len(bytes.TrimSpace(text)) == 0 }

func newlineOf(text []byte) string {
	if first, _, _ := bytes.Cut(text, []byte("\n")); bytes.HasSuffix(first, []byte("\r")) {
		return "\r\n"
	}
	return "\n"
}
