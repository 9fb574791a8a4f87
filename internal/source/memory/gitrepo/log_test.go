package gitrepo

import "testing"

func FuzzParseLog(f *testing.F) {
	f.Add("\x01abc\x00def 012\x001700000000\x00Owner\x00agent\n\x00Subject\n\nBody\n\x00\nD\x00a.md\x00MM\x00\x01b.md\x00")
	f.Fuzz(func(t *testing.T, output string) {
		for _, commit := range parseLog(output) {
			if commit.Files == nil {
				t.Errorf("%q gives a commit with no map of files", output)
			}
		}
	})
}
