package provider

import (
	"iter"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
)

// encode is for values of this package, none of which can fail.
func encode(v any) string {
	text, _ := json.Marshal(v, rawjson.Lenient, json.Deterministic(true))
	return string(text)
}

// set returns a JSON object with some JSON text at a path, or with nothing there if
// that text is empty. All else in it stays as it was written.
func set(body, path, raw string) string {
	changed, err := sjson.SetRaw(body, path, raw)
	if raw == "" {
		changed, err = sjson.Delete(body, path)
	}
	if err != nil {
		return body
	}
	return changed
}

// array returns the JSON array of some JSON texts.
func array(items ...string) string { return "[" + strings.Join(items, ",") + "]" }

// items returns the text of each item of an array, or of the one value that is none.
func items(v gjson.Result) (list []string) {
	for _, item := range v.Array() {
		list = append(list, item.Raw)
	}
	return list
}

// members yields the members of an object, and nothing for another value.
func members(object gjson.Result) iter.Seq2[string, gjson.Result] {
	return func(yield func(string, gjson.Result) bool) {
		if object.IsObject() {
			object.ForEach(func(name, value gjson.Result) bool { return yield(name.Str, value) })
		}
	}
}
