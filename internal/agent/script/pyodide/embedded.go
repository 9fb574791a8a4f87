//go:build embed_pyodide

package pyodide

import _ "embed"

// `scripts/setup/pyodide.sh --embed` puts the file here.
//
//go:embed pyodide.tgz
var embedded []byte
