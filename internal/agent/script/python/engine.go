// Package python runs scripts in CPython, compiled to WebAssembly.
//
// An [Engine] boots Python once, loads package codemode and the common modules into it, and keeps its
// memory as an image in the cache. An [Interpreter] is a copy-on-write view of that image which runs one
// script. All that it can reach is in system.go, clock.go and requests.go, which trust nothing that it says.
package python

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/gofrs/flock"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
)

// An Engine makes interpreters. It lasts as long as its process.
type Engine struct {
	runtime wazero.Runtime
	module  wazero.CompiledModule
	bundle  *bundle
}

// Open loads the engine from the cache folder, which holds Pyodide's archive. What is missing or
// damaged there is built, which takes some seconds.
func Open(cache string) (*Engine, error) {
	lock := flock.New(filepath.Join(cache, "lock"))
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	defer lock.Close()

	path := bundlePath(cache)
	stored, module, err := openBundle(path)
	if err != nil {
		return buildBundle(cache, path)
	}
	return newEngine(cache, module, stored)
}

func newEngine(cache string, module []byte, stored *bundle) (*Engine, error) {
	e := &Engine{bundle: stored}
	compiled := filepath.Join(cache, "compiled-"+moduleSHA256[:16])
	if err := e.compile(compiled, module); err != nil {
		// wazero refuses a damaged file instead of replacing it.
		if err := errors.Join(os.RemoveAll(compiled), e.compile(compiled, module)); err != nil {
			return nil, fmt.Errorf("compiling Python: %w", err)
		}
	}
	return e, e.link()
}

func (e *Engine) compile(folder string, module []byte) error {
	cache, err := wazero.NewCompilationCacheWithDir(folder)
	if err != nil {
		return err
	}
	ctx := experimental.WithCompilationWorkers(context.Background(), runtime.GOMAXPROCS(0))
	e.runtime = wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfig().WithDebugInfoEnabled(false).WithCompilationCache(cache))
	e.module, err = e.runtime.CompileModule(ctx, module)
	return err
}

// link gives the module each function that it imports.
func (e *Engine) link() error {
	builders := map[string]wazero.HostModuleBuilder{}
	for _, imported := range e.module.ImportedFunctions() {
		module, name, _ := imported.Import()
		if builders[module] == nil {
			builders[module] = e.runtime.NewHostModuleBuilder(module)
		}
		implementation, hasResult := systemCall(name), len(imported.ResultTypes()) > 0
		function := api.GoFunc(func(ctx context.Context, stack []uint64) {
			result := implementation(ctx.Value(interpreterKey{}).(*Interpreter), stack)
			if hasResult {
				stack[0] = uint64(result)
			}
		})
		builders[module].NewFunctionBuilder().WithGoFunction(function, imported.ParamTypes(), imported.ResultTypes()).Export(name)
	}
	for _, builder := range builders {
		if _, err := builder.Instantiate(context.Background()); err != nil {
			return err
		}
	}
	return nil
}
