package corpus

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
)

// TreeFiles is how many files WriteTree writes.
const TreeFiles = 1000

// WriteTree fills a folder with source files of 20 to 100 lines, and returns the number of TODO lines in each, by path.
func WriteTree(folder string) (map[string]int, error) {
	random, todos := rand.New(rand.NewPCG(1, 1)), map[string]int{}
	for n := range TreeFiles {
		path := fmt.Sprintf("package%d/part%d/file%d.py", n%10, n%7, n)
		var content strings.Builder
		for line := range 20 + random.IntN(81) {
			if random.IntN(100) == 0 {
				fmt.Fprintf(&content, "# TODO: check value_%d\n", line)
			} else {
				fmt.Fprintf(&content, "value_%d = compute(\"item\", %d)\n", line, random.IntN(1e6))
			}
		}
		todos[path] = strings.Count(content.String(), "TODO")
		file := filepath.Join(folder, filepath.FromSlash(path))
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			return nil, err
		}
		if err := os.WriteFile(file, []byte(content.String()), 0o644); err != nil {
			return nil, err
		}
	}
	return todos, nil
}
