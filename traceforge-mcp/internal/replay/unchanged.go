package replay

import (
	"crypto/sha256"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
)

// unchanged is the quick way to the answer for a model call that needs nothing ignored or
// put back. Each call of a conversation sends all earlier messages again, and this reads a
// message only once. Whatever it finds, a comparison of whole forms would find too.
type unchanged struct {
	recorded map[string][]*entry[*Call]
	asked    digester
}

func (s *session) newUnchanged() *unchanged {
	form := func(part string) string { return compare.Ignore{}.Form(s.steady(part), unseen...) }
	u := &unchanged{
		recorded: map[string][]*entry[*Call]{},
		asked:    digester{form: func(part string) string { return form(s.clean(part)) }},
	}
	recorded := digester{form: form}
	for _, e := range s.models.entries {
		if x := e.recorded.Wire; x != nil && x.Missing == "" {
			key := recorded.digest(x.Call)
			u.recorded[key] = append(u.recorded[key], e)
		}
	}
	return u
}

// takeUnchanged returns the recorded call that answered the same request well, and marks
// it as given. It returns nil where there is more to decide.
func (s *session) takeUnchanged(call provider.Call) *entry[*Call] {
	if s.Lenient || s.Live != nil || len(s.unchanged().recorded) == 0 {
		return nil
	}
	key := s.unchanged().asked.digest(call)
	s.mu.Lock()
	defer s.mu.Unlock()
	alike := s.unchanged().recorded[key]
	i := slices.IndexFunc(alike, func(e *entry[*Call]) bool { return !e.given })
	if key == "" || i < 0 || alike[i].recorded.Wire.Status != http.StatusOK || alike[i].recorded.Failed() {
		return nil
	}
	alike[i].given = true
	return alike[i]
}

// digester sums up requests by their members and messages, and remembers the sum of each.
type digester struct {
	form func(part string) string
	sums sync.Map // by the hash of a part's text
}

// digest returns "" for a request that is no JSON object.
func (d *digester) digest(call provider.Call) string {
	body := gjson.Parse(call.Comparable())
	if !body.IsObject() || !gjson.Valid(body.Raw) {
		return ""
	}
	var members, messages []string
	for name, value := range body.All() {
		if name.Str != call.API.HistoryMember() || !value.IsArray() {
			members = append(members, d.sum("{"+name.Raw+":"+value.Raw+"}"))
			continue
		}
		for _, message := range value.All() {
			messages = append(messages, d.sum("{"+name.Raw+":["+message.Raw+"]}"))
		}
	}
	slices.Sort(members)
	sum := sha256.Sum256([]byte(string(call.API) + strings.Join(members, "") + strings.Join(messages, "")))
	return string(sum[:])
}

// sum returns "" for a part of which nothing is compared.
func (d *digester) sum(part string) string {
	key := sha256.Sum256([]byte(part))
	if sum, known := d.sums.Load(key); known {
		return sum.(string)
	}
	sum := ""
	if form := d.form(part); form != "{}" {
		hash := sha256.Sum256([]byte(compare.Fingerprint(form)))
		sum = string(hash[:])
	}
	d.sums.Store(key, sum)
	return sum
}
