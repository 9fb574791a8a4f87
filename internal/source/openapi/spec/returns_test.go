package spec

import (
	"net/url"
	"testing"
)

func TestReturns(t *testing.T) {
	const pet, binary = `{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Pet"}}}}`, "{mimeType: string, bytes: integer, base64: string}"
	for responses, want := range map[string]string{
		`"200":` + pet + `,"404":{"content":{"text/plain":{}}}`:                  "{id: integer, mother: object}",
		`"204":{},"200":` + pet:                                                  "{id: integer, mother: object}|null",
		`"200":{"content":{"text/csv":{}}}`:                                      "string",
		`"200":{"content":{"image/png":{}}}`:                                     binary,
		`"200":{"content":{"application/zip":{}}}`:                               "string|" + binary,
		`"200":{"description":"it worked"},"204":{}`:                             "",
		`"200":{"content":{"application/json":{"schema":{"$ref":"#/nowhere"}}}}`: "",
	} {
		text := `{"openapi":"3.0.3","paths":{"/pet":{"get":{"responses":{` + responses + `}}}},"components":{"schemas":` +
			`{"Pet":{"properties":{"id":{"type":"integer"},"mother":{"$ref":"#/components/schemas/Pet"}}}}}}`
		description, err := Convert(t.Context(), Input{Text: []byte(text), Location: &url.URL{Scheme: "file", Path: "/api.json"}}, Options{})
		if err != nil {
			t.Fatal(err)
		}
		if got := description.Operations[0].Returns.Full; got != want {
			t.Errorf("%s gives %q, want %q", responses, got, want)
		}
	}
}
