package price

import (
	"cmp"
	"iter"
	"slices"
	"strings"
)

// maxPrefixes bounds the work for one name. Vertex AI's longest have seven.
const maxPrefixes = 10

// spellings yields the names under which a model may be listed, each time with
// the id of the provider that would list it so, or "". It starts with the name as
// it arrived, and takes off one prefix at a time. Only what cannot change which
// model is meant is taken off.
func spellings(provider, model string) iter.Seq2[string, []string] {
	return func(yield func(string, []string) bool) {
		id, name := providerOf(lower(provider)), lower(model)
		for range maxPrefixes + 1 {
			bare := name
			if i := strings.LastIndexByte(name, '['); i > 0 && strings.HasSuffix(name, "]") {
				bare = name[:i] // a context size, as in [1m]
			}
			prefix, rest, found := cutPrefix(name)
			if !yield(id, slices.Compact([]string{name, bare, withoutVersion(bare)})) || !found {
				return
			}
			id, name = cmp.Or(providerOf(prefix), id), rest
		}
	}
}

func lower(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// cutPrefix takes off one prefix, as in openai/gpt-4o and openai:gpt-4o, or all
// that comes before the model in one of Amazon's ARNs.
func cutPrefix(name string) (prefix, rest string, found bool) {
	prefix, rest, found = strings.Cut(name, "/")
	if found && !strings.Contains(prefix, ":") || strings.HasPrefix(name, "arn:") {
		return prefix, rest, found
	}
	// In llama3:8b and ft:gpt-4o, what precedes the colon is no provider.
	prefix, rest, found = strings.Cut(name, ":")
	return prefix, rest, found && prefix != "ft" && !strings.ContainsAny(prefix, "0123456789")
}

// versionSuffixes are the ways to name a model's snapshot; # is any digit.
var versionSuffixes = []string{"-20##-##-##", "-20######", "@20######", "-00#", "@00#", "-latest", "@latest", "@default"}

func withoutVersion(name string) string {
	same := func(c, want byte) bool { return c == want || want == '#' && '0' <= c && c <= '9' }
	for _, suffix := range versionSuffixes {
		if start := len(name) - len(suffix); start > 0 && slices.EqualFunc([]byte(name[start:]), []byte(suffix), same) {
			return name[:start]
		}
	}
	return name
}
