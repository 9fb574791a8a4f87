package schema

import "testing"

func TestWhatAServerTakesIsNotRefused(t *testing.T) {
	for name, c := range map[string]struct{ schema, accepted, refused string }{
		"required, with a default": {`{"required":["a","b"],"properties":{"a":{"default":1},"b":{}}}`, `{"b":1}`, `{"a":1}`},
		"a default behind a $ref":  {`{"required":["a"],"properties":{"a":{"$ref":"#/$defs/a"}},"$defs":{"a":{"type":"number","default":1}}}`, `{}`, `{"a":"x"}`},
		"int-or-string":            {`{"properties":{"a":{"type":"string","format":"int-or-string"}}}`, `{"a":80}`, `{"a":true}`},
		"required and unknown":     {`{"required":["a"],"additionalProperties":false}`, `{"a":1}`, `{"b":1}`},
		"required and forbidden":   {`{"type":"object","required":["a","b"],"properties":{"a":false}}`, `{"b":1}`, `{"a":1}`},
		"two closed parts": {
			`{"allOf":[{"required":["a"],"properties":{"a":{}},"additionalProperties":false},{"properties":{"b":{"type":"number"}},"additionalProperties":false}]}`,
			`{"a":1,"b":2}`, `{"a":1,"c":2}`,
		},
		"branches that overlap": {`{"oneOf":[{"required":["a"]},{"required":["a"]}]}`, `{"a":1}`, `{}`},
		"a nullable enum":       {`{"required":["a"],"properties":{"a":{"enum":["x"],"nullable":true}}}`, `{"a":null}`, `{"a":"y"}`},
	} {
		validator := Compile([]byte(c.schema), Leniency{})
		if got, err := validator.Validate([]byte(c.accepted), false); err != nil || string(got) != c.accepted {
			t.Errorf("%s: %s became %s, %v", name, c.accepted, got, err)
		}
		if _, err := validator.Validate([]byte(c.refused), false); err == nil {
			t.Errorf("%s: %s is accepted", name, c.refused)
		}
	}
}
