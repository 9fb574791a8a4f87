package schema

import (
	"fmt"
	"testing"
)

func TestArgumentsThatSaveAFile(t *testing.T) {
	for _, c := range []struct {
		name, description string
		saves             bool
	}{
		{"filename", "Save snapshot to a file instead of returning it in the response.", true},
		{"filename", "File name to save the pdf to. Defaults to `page-{timestamp}.pdf`.", true},
		{"filePath", "A path to a .heapsnapshot file to save the heapsnapshot to.", true},
		{"filePath", "Output file path (.mp4).", true},
		{"outputDirPath", "Directory for reports.", true},
		{"path", "Path where the report will be saved", true},
		{"path", "Where to save the picture", true},
		{"target", "If set, the result is written to this file.", true},
		{"keep", "Whether to write the result to disk", true},
		{"file", "Optional: export the rows as a CSV file", true},
		{"dir", "Folder to download the attachment into", true},
		{"output_file", "", true},
		{"save_to", "", true},

		{"path", "", false},
		{"path", "Path of the saved file to read", false},
		{"path", "The file to download", false},
		{"path", "Path to the storage state file to restore from.", false},
		{"filename", "Load code from the specified file.", false},
		{"filePath", "Path to the file to blame (relative to repository root).", false},
		{"output_file", "The build's output file to parse", false},
		{"output_format", "Output format: text or json", false},
		{"type", "Image format for the screenshot. If unset, inferred from the filename extension.", false},
		{"includeUntracked", "Include untracked files in the output.", false},
		{"destination", "The city to travel to", false},
		{"since", "Only files that were written after this time", false},
	} {
		schema := fmt.Sprintf(`{"properties":{%q:{"type":"string","description":%q}}}`, c.name, c.description)
		if got := FileSavingOf([]byte(schema)).GivenIn(fmt.Appendf(nil, `{%q:"x"}`, c.name)); got != c.saves {
			t.Errorf("%s, %q: it saves a file: %v", c.name, c.description, got)
		}
	}
}

func TestASavingArgumentCountsWhereverItIsSet(t *testing.T) {
	saving := FileSavingOf([]byte(`{"properties":{"steps":{"items":{"$ref":"#/$defs/step"}}},
		"$defs":{"step":{"properties":{"to":{"anyOf":[{"$ref":"#/$defs/target"},{"type":"null"}]}}},"target":{"description":"File to save it to"}}}`))
	for arguments, want := range map[string]bool{
		`{"steps":[{},{"to":"a"}]}`: true, `{"steps":[{"T\u004f":"a"}]}`: true, `{"to":["a"]}`: true, `{"to":true}`: true,
		`{}`: false, `{"to":null,"a":1}`: false, `{"to":"","a":1}`: false, `{"to":false}`: false, `{"steps":["to","a"],"b":"to","c":1}`: false,
	} {
		if got := saving.GivenIn([]byte(arguments)); got != want {
			t.Errorf("%s saves a file: %v", arguments, got)
		}
	}
}
