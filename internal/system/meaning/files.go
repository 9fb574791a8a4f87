package meaning

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/data/minilm"
	"github.com/vantage-mcp/vantage-mcp/internal/system/network"
	"github.com/vantage-mcp/vantage-mcp/internal/system/pinned"
	"github.com/vantage-mcp/vantage-mcp/internal/system/webclient"
)

// scripts/setup/model.sh reads the repository and the revision from here.
const (
	Repository = "sentence-transformers/all-MiniLM-L6-v2"
	revision   = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"

	maxDownload  = 100 << 20
	fetchTimeout = 30 * time.Minute
)

var (
	weightsFile    = pinned.File{Name: "model.safetensors", SHA256: "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db"}
	vocabularyFile = pinned.File{Name: "vocab.txt", SHA256: "07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3"}
	// packedFile is what minilm.Pack makes of those two. It is what a release holds, and what other builds keep in the home.
	packedFile = pinned.File{Name: "all-MiniLM-L6-v2.packed", SHA256: "ad48b8109dab70f6fabf519130289cc7c4e52d2b12613b7ee24930332a17d663"}
)

// Pack makes the packed model from a folder with the published files.
func Pack(folder string) ([]byte, error) {
	return packFrom(func(file pinned.File) ([]byte, error) { return file.Read(folder) })
}

func packFrom(get func(pinned.File) ([]byte, error)) ([]byte, error) {
	vocabulary, err := get(vocabularyFile)
	if err != nil {
		return nil, err
	}
	weights, err := get(weightsFile)
	if err != nil {
		return nil, err
	}
	return minilm.Pack(weights, vocabulary), nil
}

// publisher is the address of the model's files. HF_ENDPOINT is how Hugging Face's own programs are told of a mirror.
func publisher() string {
	return strings.TrimSuffix(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/") + "/" + Repository + "/resolve/" + revision
}

func download(ctx context.Context, route network.Network, file pinned.File) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, publisher()+"/"+file.Name, nil)
	if err != nil {
		return nil, err
	}
	client := webclient.New(webclient.Options{Network: route, NoReuse: true})
	client.CheckRedirect = nil // Large files are on another host, and the request holds no credential.
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %s for %s", request.URL.Host, response.Status, file.Name)
	}
	content, err := io.ReadAll(io.LimitReader(response.Body, maxDownload))
	if err != nil {
		return nil, err
	}
	return content, file.Check(content)
}
