package openapi

import (
	"iter"
	"math/big"
	"net/url"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/source/openapi/spec"
)

// A pair is a name with a value.
type pair struct{ name, value string }

// escape percent-encodes every character that has a meaning in any part of a URL.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// unescape decodes percent-encoding. It returns a text with a stray % unchanged.
func unescape(text string) string {
	if decoded, err := url.PathUnescape(text); err == nil {
		return decoded
	}
	return text
}

func verbatim(text string) string { return text }

// textOf returns a value as the text of a parameter. Numbers keep their digits but have no exponent, and 5.0, which
// Python writes for a whole float, becomes 5.
func textOf(value gjson.Result) string {
	switch value.Type {
	case gjson.String, gjson.Null:
		return value.Str
	case gjson.Number:
		return strings.TrimSuffix(withoutExponent(value.Raw), ".0")
	}
	return value.Raw
}

// withoutExponent writes a JSON number such as 5e-05 in plain digits, since many apps read no other form in a parameter.
func withoutExponent(number string) string {
	const maxExponent = 400 // past the range of a double
	mantissa, power, _ := strings.Cut(strings.ToLower(number), "e")
	exponent, err := strconv.Atoi(power)
	if err != nil || exponent > maxExponent || exponent < -maxExponent || len(mantissa) > maxExponent {
		return number
	}
	_, fraction, _ := strings.Cut(mantissa, ".")
	exact, _ := new(big.Rat).SetString(number)
	return exact.FloatString(max(0, len(strings.TrimRight(fraction, "0"))-exponent))
}

// pieces returns the items of a list, the names and values of an object, or a value alone.
func pieces(value gjson.Result, encoding spec.Encoding, encode func(string) string) (all []string) {
	if encoding.Style == "json" {
		return []string{encode(value.Raw)}
	}
	for name, item := range value.ForEach {
		switch text := encode(textOf(item)); {
		case !value.IsObject():
			all = append(all, text)
		case encoding.Explode:
			all = append(all, encode(name.Str)+"="+text)
		default:
			all = append(all, encode(name.Str), text)
		}
	}
	return all
}

func delimiter(style string) string {
	switch style {
	case "spaceDelimited":
		return " "
	case "tabDelimited":
		return "\t"
	case "pipeDelimited":
		return "|"
	}
	return ","
}

// joined serializes a value as one text. That is how paths and headers take it, and a query without explode.
func joined(name string, value gjson.Result, encoding spec.Encoding, encode func(string) string) string {
	prefix, between := "", delimiter(encoding.Style)
	if between != "," {
		between = encode(between)
	}
	switch encoding.Style {
	case "label":
		prefix = "."
	case "matrix":
		if prefix = ";"; !encoding.Explode || !value.IsObject() {
			prefix += encode(name) + "="
		}
	}
	if encoding.Explode && prefix != "" {
		between = prefix
	}
	return prefix + strings.Join(pieces(value, encoding, encode), between)
}

// pairs writes a value in the styles of a query or a form. Only the values are escaped.
func pairs(name string, value gjson.Result, encoding spec.Encoding) iter.Seq[pair] {
	return func(yield func(pair) bool) {
		deep := encoding.Style == "deepObject"
		if value.Type != gjson.JSON || encoding.Style == "json" || !encoding.Explode && !deep {
			if encoding.Style == "json" || value.Type != gjson.JSON || len(pieces(value, encoding, verbatim)) > 0 {
				yield(pair{name, joined(name, value, encoding, escape)})
			}
			return
		}
		for key, member := range value.ForEach {
			switch {
			case deep:
				for p := range pairs(name+"["+key.String()+"]", member, encoding) {
					if !yield(p) {
						return
					}
				}
			case value.IsObject():
				for _, item := range member.Array() {
					if !yield(pair{key.Str, escape(textOf(item))}) {
						return
					}
				}
			case !yield(pair{name, escape(textOf(member))}):
				return
			}
		}
	}
}

func encodePairs(all []pair) string {
	texts := make([]string, len(all))
	for i, p := range all {
		texts[i] = escape(p.name) + "=" + p.value
	}
	return strings.Join(texts, "&")
}
