package python

import (
	"bytes"
	_ "embed"
	"runtime"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

// maxCompilers bounds the interpreters that compile at once. Each takes some time to start.
const maxCompilers = 8

// preloadedFiles are the files of the standard library that booting imports. A test fails when the list is out of date.
//
//go:embed preloaded.txt
var preloadedFiles string

// A precompiler hands out the files that booting will import, and holds their bytecode. Compiling them is most of
// the work of booting, and this way all cores share it. Scripts have no precompiler: for them its requests give nothing.
type precompiler struct {
	mu       sync.Mutex
	waiting  []string
	bytecode map[string][]byte // marshalled, by path
}

func (e *Engine) precompile() (*precompiler, error) {
	c := &precompiler{waiting: strings.Fields(preloadedFiles), bytecode: map[string][]byte{}}
	var group errgroup.Group
	for range min(runtime.GOMAXPROCS(0), maxCompilers) {
		group.Go(func() error {
			p, err := e.startPython(c, loadScript("__init__", "host", "imports")+"sys.modules['codemode.imports'].precompile()")
			if err == nil {
				p.Close()
			}
			return err
		})
	}
	return c, group.Wait()
}

// exchange takes the bytecode of one file, unless the path is empty, and returns the path of the next.
func (c *precompiler) exchange(path, bytecode []byte) (next []byte) {
	require(c != nil)
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(path) > 0 {
		c.bytecode[string(path)] = bytes.Clone(bytecode)
	}
	if len(c.waiting) > 0 {
		next, c.waiting = []byte(libraryPath+"/"+c.waiting[0]), c.waiting[1:]
	}
	return next
}

// find is only called once all files are compiled.
func (c *precompiler) find(path []byte) []byte {
	if c == nil {
		return nil
	}
	return c.bytecode[string(path)]
}
