package spec

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
)

// maxFormats limits how many of a body's media types are looked at.
const maxFormats = 64

// otherFormats returns the offered formats that can say something that the chosen one cannot. Those that only spell
// the same value in another way, as XML and forms often do, would make a tool longer and no more useful.
func (b *operationBuilder) otherFormats(chosen bodyContent, offered []bodyContent) (others []bodyContent, err error) {
	chosenBody, chosenWhole, _, err := b.describeBody(chosen)
	if err != nil {
		return nil, err
	}
	for _, content := range offered[:min(len(offered), maxFormats)] {
		if content.mediaType == chosen.mediaType || !isMediaType(content.mediaType) {
			continue
		}
		body, whole, members, err := b.describeBody(content)
		if err != nil {
			continue // the chosen format works without it
		}
		var isUseful bool
		switch {
		case chosenBody.Format == Raw && body.Format == Raw: // a file names its own type
			isUseful = !chosenWhole.File
		case b.Method == http.MethodPatch && strings.Contains(content.mediaType, "patch"):
			isUseful = body.Format == JSON || IsText(content.mediaType)
		case body.Format == Multipart && slices.ContainsFunc(members, func(member argument) bool { return member.File }):
			isUseful = true
		default:
			isUseful = !content.hasSchemaOf(chosen)
		}
		if isUseful && (whole.schema.types() != nil || content.schema.Exists() || body.Format == JSON) {
			others = append(others, b.repairBody(content))
		}
	}
	return others, nil
}

func (c bodyContent) hasSchemaOf(other bodyContent) bool {
	return c.schema.Get("@ugly").Raw == other.schema.Get("@ugly").Raw
}

// needsOwnValue reports whether another format takes a different value than this one does.
func (c bodyContent) needsOwnValue(other bodyContent) bool {
	return formatOf(other.mediaType) != JSON || !c.hasSchemaOf(other)
}

// addWholeBody adds the argument "body" if any format needs it, and "content_type" if there is a choice of formats.
func (b *operationBuilder) addWholeBody(whole argument, chosen bodyContent, others []bodyContent) error {
	var branches []string
	if !b.Body.ByMembers {
		branches = append(branches, branchOf(chosen, b.Body, whole))
	}
	mediaTypes := []string{b.Body.MediaType}
	for _, content := range others {
		body, own, _, err := b.describeBody(content)
		if err != nil {
			return err
		}
		b.OtherBodies, mediaTypes = append(b.OtherBodies, body), append(mediaTypes, body.MediaType)
		if chosen.needsOwnValue(content) {
			branches, whole.File = append(branches, branchOf(content, body, own)), whole.File || own.File
		}
	}
	branches = distinct(branches)
	if b.Body.ByMembers {
		whole.required, whole.description = false, "The whole body, for a content_type other than "+b.Body.MediaType+"."
	}
	if len(branches) > 1 || len(branches) == 1 && b.Body.ByMembers {
		whole.schema = &mergedSchema{keywords: jsonObject{"anyOf": gjson.Parse("[" + strings.Join(branches, ",") + "]")}}
	}
	if branches != nil {
		b.arguments = append(b.arguments, whole)
	}
	if others != nil {
		choices, _ := rawjson.Marshal(distinct(mediaTypes))
		b.arguments = append(b.arguments, argument{
			Field: Field{In: BodyType, Name: "content_type"}, description: "The format of the body. By default it is the first that fits.",
			schema: &mergedSchema{keywords: jsonObject{"type": gjson.Parse(`"string"`), "enum": gjson.ParseBytes(choices)}},
		})
	}
	return nil
}

// branchOf returns the schema of the whole body in one format, as one alternative among those of all formats.
func branchOf(content bodyContent, body Body, whole argument) string {
	if body.Format == Raw {
		return `{"type":` + whole.schema.keywords["type"].Raw + `}`
	}
	return cmp.Or(content.schema.Get("@ugly").Raw, "{}")
}
