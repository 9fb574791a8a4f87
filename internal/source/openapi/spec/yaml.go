package spec

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
)

// yamlToJSON keeps the order of keys and the digits of numbers, which decoding into maps would lose.
func yamlToJSON(text []byte) ([]byte, error) {
	var root yaml.Node
	if err := yaml.Unmarshal(text, &root); err != nil {
		return nil, err
	}
	if len(root.Content) == 0 {
		return nil, errors.New("it is empty")
	}
	// Aliases can multiply a small file.
	w := yamlWriter{budget: min(MaxBytes, 1<<20+100*len(text))}
	err := w.write(root.Content[0], 0)
	return w.out, err
}

type yamlWriter struct {
	out    []byte
	budget int
	steps  int
}

func (w *yamlWriter) step(node *yaml.Node, depth int) error {
	if w.steps++; w.steps+len(w.out) > w.budget {
		return errors.New("its YAML aliases expand too far")
	}
	if depth > maxNesting {
		return fmt.Errorf("line %d is nested deeper than %d levels", node.Line, maxNesting)
	}
	return nil
}

func (w *yamlWriter) write(node *yaml.Node, depth int) error {
	if err := w.step(node, depth); err != nil {
		return err
	}
	switch node.Kind {
	case yaml.AliasNode:
		return w.write(node.Alias, depth+1)
	case yaml.MappingNode:
		w.out = append(w.out, '{')
		defer func() { w.out = append(w.out, '}') }()
		return w.members(node, map[string]bool{}, depth)
	case yaml.SequenceNode:
		w.out = append(w.out, '[')
		for _, item := range node.Content {
			w.out = separated(w.out)
			if err := w.write(item, depth+1); err != nil {
				return err
			}
		}
		w.out = append(w.out, ']')
	default:
		w.scalar(node)
	}
	return nil
}

// members writes a mapping's own keys, and then those that << merges in.
func (w *yamlWriter) members(node *yaml.Node, seen map[string]bool, depth int) error {
	if err := w.step(node, depth); err != nil {
		return err
	}
	var merged []*yaml.Node
	switch node.Kind {
	case yaml.AliasNode:
		merged = append(merged, node.Alias)
	case yaml.SequenceNode:
		merged = node.Content
	default:
		for i := 0; i+1 < len(node.Content); i += 2 {
			key, value := node.Content[i], node.Content[i+1]
			if w.steps++; key.Tag == "!!merge" {
				merged = append(merged, value)
			} else if !seen[key.Value] {
				seen[key.Value], w.out = true, appendKey(w.out, key.Value)
				if err := w.write(value, depth+1); err != nil {
					return err
				}
			}
		}
	}
	for _, other := range merged {
		if err := w.members(other, seen, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (w *yamlWriter) scalar(node *yaml.Node) {
	switch node.ShortTag() {
	case "!!null", "!!bool", "!!int", "!!float":
		if jsontext.Value(node.Value).IsValid() {
			w.out = append(w.out, node.Value...)
			return
		}
		var value any                                                              // such as ~, True or 0x1F
		padded := node.Value != "" && strings.Trim(node.Value, "0123456789") == "" // a code such as 010, not an octal 8
		if !padded && node.Decode(&value) == nil {
			if encoded, err := json.Marshal(value); err == nil {
				w.out = append(w.out, encoded...)
				return
			}
		}
	}
	w.out, _ = jsontext.AppendQuote(w.out, node.Value)
}
