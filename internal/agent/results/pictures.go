package results

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/picture"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/system/spool"
)

const (
	// maxAnswer leaves room for the rest of the message within the 1 MB that Claude Desktop takes.
	maxAnswer = 990_000
	// leastPictureRoom is what pictures may take even if the owner lets text fill the answer.
	leastPictureRoom = maxAnswer / 2
	// leastPicture is the size below which a picture is no longer worth showing.
	leastPicture = 8 << 10
	// noteBytes is the room for the note on one picture.
	noteBytes = 600
)

// A pictureBlock is a content block that holds a picture: an image, or an embedded resource.
type pictureBlock struct {
	index              int
	dataPath, mimePath string
	encoded            string // in base64
}

// fitPictures shrinks the largest pictures of an MCP result until that fits any client. Each is kept whole
// on disk, and a text block after it says where.
func (s *Store) fitPictures(agent string, result jsontext.Value) (jsontext.Value, error) {
	if len(result) <= maxAnswer {
		return result, nil
	}
	var blocks [][]byte
	var pictures []pictureBlock
	room := maxAnswer - len(result)
	for index, block := range gjson.GetBytes(result, "content").Array() {
		blocks = append(blocks, []byte(block.Raw))
		if encoded, dataPath, mimePath := catalog.PictureIn(block); encoded != "" {
			pictures, room = append(pictures, pictureBlock{index, dataPath, mimePath, encoded}), room+len(encoded)
		}
	}
	if len(pictures) == 0 {
		return result, nil
	}
	// The small ones go first and leave what they do not need to the others.
	slices.SortStableFunc(pictures, func(a, b pictureBlock) int { return cmp.Compare(len(a.encoded), len(b.encoded)) })
	room = max(room, leastPictureRoom)
	for i, found := range pictures {
		if share := room / (len(pictures) - i); len(found.encoded) > share {
			replacement, err := s.shrink(agent, blocks[found.index], found, share-noteBytes)
			if err != nil {
				return nil, err
			}
			room -= len(replacement) - len(blocks[found.index])
			blocks[found.index] = replacement
		}
		room -= len(found.encoded)
	}
	return rawjson.SetMember(result, "content", arrayOf(blocks)), nil
}

// shrink returns the blocks, joined by a comma, that take the place of a picture's.
func (s *Store) shrink(agent string, block []byte, found pictureBlock, maxEncoded int) ([]byte, error) {
	whole, err := base64.StdEncoding.DecodeString(found.encoded)
	if err != nil {
		return catalog.TextBlock([]byte("A large picture is left out here, because its data is not base64.")), nil
	}
	suffix, isKnown := strings.CutPrefix(http.DetectContentType(whole), "image/")
	if !isKnown {
		suffix = "bin"
	}
	file, err := s.Dir.Save(spool.Kind(suffix), whole)
	if err == nil {
		err = s.Dir.Keep(catalog.PrincipalOf(agent), "picture\x00"+catalog.NewID(), file)
	}
	if err != nil {
		file.Remove()
		return nil, err
	}
	if maxEncoded >= leastPicture {
		if decoded, err := picture.Decode(whole); err == nil {
			if small, size, err := picture.JPEGWithin(decoded, base64.StdEncoding.DecodedLen(maxEncoded)); err == nil {
				block, _ = sjson.SetBytes(block, found.dataPath, base64.StdEncoding.EncodeToString(small))
				block, _ = sjson.SetBytes(block, found.mimePath, "image/jpeg")
				own, shown := decoded.Bounds().Size(), "a JPEG"
				if size != own {
					shown += fmt.Sprintf(" of %dx%d", size.X, size.Y)
				}
				note := fmt.Appendf(nil, "To fit the answer, that picture of %dx%d pixels is shown as %s. The whole one is kept at %s", own.X, own.Y, shown, file.Path)
				return slices.Concat(block, []byte(","), catalog.TextBlock(note)), nil
			}
		}
	}
	return catalog.TextBlock(fmt.Appendf(nil, "A picture of %d bytes does not fit the answer. It is kept at %s", len(whole), file.Path)), nil
}
