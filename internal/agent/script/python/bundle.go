package python

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/protocol"
	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/pyodide"
	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/wasm"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// moduleSHA256 is the hash of the rewritten module. It names what is cached without doing the rewrite;
// a test fails when it is out of date.
const moduleSHA256 = "67a75a6b4822e46cf41882d065cafccdb32dc14d361d2d4f8c0506f61b63e1f5"

// Builds of other releases that are this old are removed when a new one is made.
const staleAfter = 30 * 24 * time.Hour

//go:embed codemode/*.py
var driver embed.FS

// A bundle is the cached file that an engine starts from: the memory image, first so that it can be
// mapped, then the standard library, the rewritten module, the list of written pages and a trailer.
type bundle struct {
	file           *os.File // nil while the image is being made
	image, library *io.SectionReader
	written        []byte // see boot
}

type trailer struct {
	Image, Library, Module, Written int64
	Checksum                        uint32
}

func exports() []string {
	return []string{"memory", "__stack_pointer", "emscripten_stack_init", "__wasm_call_ctors", "malloc",
		"Py_InitializeEx", "PyRun_SimpleString", "PyErr_SetInterrupt"}
}

// bundlePath depends on all that is fixed in the image, and on the compiler, whose machine code is built along with it.
func bundlePath(cache string) string {
	standard, daylight := localZones(time.Local)
	key := sha256.Sum256(fmt.Append(nil, moduleSHA256, compilerVersion(), bootScript(), standard, daylight, callLimits()))
	return filepath.Join(cache, fmt.Sprintf("bundle-%x", key[:8]))
}

func compilerVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range info.Deps {
			if module.Path == "github.com/tetratelabs/wazero" {
				return module.Version
			}
		}
	}
	return ""
}

// ClaimUpgrade reports whether the cache holds only the engines of other releases. It does so once,
// so that a build which fails or is cut short does not begin again each time that a hub starts.
func ClaimUpgrade(cache string) bool {
	entries, _ := os.ReadDir(cache)
	if !slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return strings.HasPrefix(entry.Name(), "bundle-") }) || IsBuilt(cache) {
		return false
	}
	claim, err := os.OpenFile(bundlePath(cache)+".claimed", os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	return err == nil && claim.Close() == nil
}

// IsBuilt reports whether the cache holds an engine, so that Open will be quick.
func IsBuilt(cache string) bool {
	_, err := os.Stat(bundlePath(cache))
	return err == nil
}

func callLimits() []byte {
	return fmt.Appendf(nil, "[%d,%d,%d]", protocol.MaxCalls, protocol.MaxArguments, protocol.MaxName)
}

// bootScript loads package codemode, each module after those that it imports.
func bootScript() string {
	return loadScript("__init__", "host", "imports", "values", "pictures", "calls", "paging", "source",
		"errors", "hashes", "library", "threads", "timeformat", "zones", "main") + entryPoint("boot")
}

// loadScript loads modules of package codemode.
func loadScript(names ...string) string {
	var script strings.Builder
	script.WriteString(`
import sys
def load(name, source):
    module = sys.modules[name] = type(sys)(name)
    exec(compile(source, name, "exec"), vars(module))
`)
	for _, name := range names {
		source, _ := driver.ReadFile("codemode/" + name + ".py")
		// Go quotes valid UTF-8 in a way that Python reads.
		fmt.Fprintf(&script, "load(%q, %s)\n", strings.TrimSuffix("codemode."+name, ".__init__"), strconv.Quote(string(source)))
	}
	return script.String()
}

func entryPoint(name string) string {
	return "__import__('sys').modules['codemode.main']." + name + "()"
}

func openBundle(path string) (stored *bundle, module []byte, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer func() {
		if err != nil {
			file.Close()
		}
	}()
	var sizes trailer
	length, err := file.Seek(-int64(binary.Size(sizes)), io.SeekEnd)
	if err != nil {
		return nil, nil, err
	}
	if err := binary.Read(file, binary.LittleEndian, &sizes); err != nil {
		return nil, nil, err
	}
	checksum := crc32.NewIEEE()
	if _, err := io.Copy(checksum, io.NewSectionReader(file, 0, length)); err != nil {
		return nil, nil, err
	}
	if checksum.Sum32() != sizes.Checksum || sizes.Image+sizes.Library+sizes.Module+sizes.Written != length {
		return nil, nil, errors.New(path + " is damaged")
	}
	module = make([]byte, sizes.Module)
	stored = &bundle{file, io.NewSectionReader(file, 0, sizes.Image), io.NewSectionReader(file, sizes.Image, sizes.Library), make([]byte, sizes.Written)}
	if _, err = file.ReadAt(module, sizes.Image+sizes.Library); err == nil {
		_, err = file.ReadAt(stored.written, length-sizes.Written)
	}
	return stored, module, err
}

// buildBundle writes the bundle, and returns the engine that made it, with that bundle.
func buildBundle(cache, path string) (*Engine, error) {
	original, library, err := pyodide.Unpack(cache)
	if err != nil {
		return nil, err
	}
	module, data, err := wasm.Rewrite(original, exports())
	if err != nil {
		return nil, err
	}
	removeStale(cache)
	engine, err := newEngine(cache, module, &bundle{image: section(data), library: section(library)})
	if err != nil {
		return nil, err
	}
	image, written, err := engine.boot()
	if err != nil {
		return nil, fmt.Errorf("starting Python: %w", err)
	}
	if err = writeBundle(path, image, library, module, written); err == nil {
		engine.bundle, _, err = openBundle(path)
	}
	return engine, err
}

func writeBundle(path string, image, library, module, written []byte) (err error) {
	content := slices.Concat(image, library, module, written)
	sizes := trailer{int64(len(image)), int64(len(library)), int64(len(module)), int64(len(written)), crc32.ChecksumIEEE(content)}
	if content, err = binary.Append(content, binary.LittleEndian, sizes); err != nil {
		return err
	}
	return home.WriteFile(path, content)
}

func removeStale(cache string) {
	entries, _ := os.ReadDir(cache)
	for _, entry := range entries {
		name := entry.Name()
		isBuilt := strings.HasPrefix(name, "bundle-") || strings.HasPrefix(name, "compiled-") && !strings.HasSuffix(name, moduleSHA256[:16])
		if info, err := entry.Info(); err == nil && isBuilt && time.Since(info.ModTime()) > staleAfter {
			os.RemoveAll(filepath.Join(cache, name))
		}
	}
}

func section(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}
