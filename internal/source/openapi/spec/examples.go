package spec

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// These limit what is kept of the examples of one parameter or body.
const (
	maxExamples     = 16
	maxExampleBytes = 16 << 10
)

// examplesOf returns the examples of a parameter or a media type, and those of its schema.
func (b *operationBuilder) examplesOf(declared, schema jsonObject) (examples []gjson.Result) {
	examples = []gjson.Result{declared["example"], declared["x-example"], schema["example"]}
	if declared["examples"].IsObject() {
		for _, value := range declared["examples"].ForEach {
			example, _ := b.follow(value)
			if examples = append(examples, example["value"], example["dataValue"]); len(examples) > 4*maxExamples {
				break
			}
		}
	}
	for i, example := range examples {
		if target, err := b.target(example); err == nil {
			examples[i] = target
		}
	}
	examples = slices.DeleteFunc(examples, func(example gjson.Result) bool {
		return example.Type == gjson.Null || len(example.Raw) > maxExampleBytes
	})
	return examples[:min(len(examples), maxExamples)]
}

// addBodyExamples gives each example of the body to the arguments that would carry it. A member that only an example
// names is accepted without being listed.
func (b *operationBuilder) addBodyExamples(declared jsonObject, schema *mergedSchema) {
	for _, example := range b.examplesOf(declared, schema.keywords) {
		if quoted := gjson.Parse(example.Str); quoted.Type == gjson.JSON && gjson.Valid(example.Str) {
			example = quoted
		}
		if !b.Body.ByMembers {
			b.addExample(WholeBody, "body", example)
			continue
		}
		for name, value := range example.ForEach {
			isUsable := example.IsObject() && !b.isWithheld(InBody, name.Str)
			if isUsable && !b.addExample(InBody, name.Str, value) && !slices.Contains(b.unlisted, name.Str) {
				b.unlisted = append(b.unlisted, name.Str)
			}
		}
	}
}

// addExample reports whether there is such an argument.
func (b *operationBuilder) addExample(in Place, name string, value gjson.Result) bool {
	i := slices.IndexFunc(b.arguments, func(a argument) bool { return a.In == in && a.Name == name })
	if i >= 0 && !b.arguments[i].File {
		b.arguments[i].Examples = append(b.arguments[i].Examples, jsontext.Value(value.Raw))
	}
	return i >= 0
}
