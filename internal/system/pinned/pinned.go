// Package pinned keeps files that come from elsewhere and are known by their hashes, such as Pyodide and the search's model.
package pinned

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// A File has exactly one right content.
type File struct{ Name, SHA256 string }

// Check fails for any other content.
func (f File) Check(content []byte) error {
	if sum := sha256.Sum256(content); hex.EncodeToString(sum[:]) != f.SHA256 {
		return fmt.Errorf("%s has SHA-256 %x, not %s", f.Name, sum, f.SHA256)
	}
	return nil
}

// Read returns the file from a folder, if its content there is right.
func (f File) Read(folder string) ([]byte, error) {
	content, err := os.ReadFile(filepath.Join(folder, f.Name))
	if err == nil {
		err = f.Check(content)
	}
	if err != nil {
		return nil, err
	}
	return content, nil
}

// Obtain is like Read, but if the file is missing or damaged it first puts there what get returns.
func (f File) Obtain(folder string, get func() ([]byte, error)) ([]byte, error) {
	content, err := f.Read(folder)
	if err == nil {
		return content, nil
	}
	if content, err = get(); err != nil {
		return nil, err
	}
	if err := f.Check(content); err != nil {
		return nil, err
	}
	return content, home.WriteFile(filepath.Join(folder, f.Name), content)
}
