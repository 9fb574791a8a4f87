//go:build embed_model

package meaning

import _ "embed"

// `scripts/setup/model.sh --embed` puts the file here.
//
//go:embed model.packed
var embedded []byte
