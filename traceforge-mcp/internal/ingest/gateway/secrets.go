package gateway

import (
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
)

// Marker stands for a credential in the record.
const Marker = "[REDACTED:credential]"

// Secrets knows a program's credentials by where it keeps and sends them, and takes
// them out of any text. A server may quote one, and it need not have a shape that the
// store's own redaction knows. It is safe for concurrent use.
type Secrets struct {
	mu       sync.Mutex
	known    []string // oldest first
	fixed    int      // how many of them are from the environment
	replacer *strings.Replacer
}

// maxSecrets is how many are remembered from requests, since a signature is new each time.
const maxSecrets = 512

var (
	secretVariable = lazy.Regexp(`(?i)(api_?key|access_key|secret_key|token|secret|password|webhook_url)$`)
	secretName     = lazy.Regexp(`(?i)(authorization|auth|key|token|secret|password|signature|\bsig|credential|appid)$`)
	// Such a key or token says which thing is meant, and not who asks.
	harmlessName = lazy.Regexp(`(?i)idempot|partition|routing|cache|surrogate|websocket|page|next|continuation|cursor|sort`)
)

func namesSecret(name string) bool {
	return secretName().MatchString(name) && !harmlessName().MatchString(name)
}

// NewSecrets returns the secrets of an environment, given as [os.Environ] does.
func NewSecrets(environ []string) *Secrets {
	s := &Secrets{replacer: strings.NewReplacer()}
	var found []string
	for _, variable := range environ {
		if name, value, _ := strings.Cut(variable, "="); secretVariable().MatchString(name) {
			found = append(found, secretOf(name, strings.TrimSpace(value)))
		}
	}
	s.add(found)
	s.fixed = len(s.known)
	return s
}

// secretOf returns what is secret in a variable's value. Of a webhook's address that is
// its last part.
func secretOf(name, value string) string {
	if strings.HasSuffix(strings.ToUpper(name), "_URL") {
		value = value[strings.LastIndexByte(value, '/')+1:]
	}
	// A short password of a local database is often its name too.
	if !strings.HasSuffix(strings.ToUpper(name), "KEY") && len(value) < 16 {
		return ""
	}
	return value
}

// Learn notes the credentials in a request's header and address.
func (s *Secrets) Learn(r *http.Request) {
	var found []string
	for name, values := range r.Header {
		if !namesSecret(name) {
			continue
		}
		for _, value := range values {
			scheme, credential, _ := strings.Cut(value, " ")
			if decoded, err := base64.StdEncoding.DecodeString(credential); err == nil && strings.EqualFold(scheme, "Basic") {
				user, password, _ := strings.Cut(string(decoded), ":")
				if password == "" { // as Stripe takes its key
					password = user
				}
				found = append(found, password)
			}
			found = append(found, value[strings.LastIndexByte(value, ' ')+1:]) // without a scheme such as Bearer
		}
	}
	for _, cookie := range r.Cookies() {
		if len(cookie.Value) >= 20 { // a shorter one is a preference or an id
			found = append(found, cookie.Value)
		}
	}
	for name, values := range r.URL.Query() {
		if namesSecret(name) {
			found = append(found, slices.DeleteFunc(values, func(value string) bool { return len(value) < 16 })...)
		}
	}
	s.add(found)
}

func (s *Secrets) add(found []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, secret := range found {
		// Local servers are given a word such as "anything", which prompts hold too.
		opaque := len(secret) >= 20 || len(secret) >= 8 && strings.ContainsAny(secret, "0123456789-_")
		if opaque && !strings.Contains(secret, "[REDACTED:") && !slices.Contains(s.known, secret) {
			s.known, s.replacer = append(s.known, secret), nil
		}
	}
	if excess := len(s.known) - s.fixed - maxSecrets; excess > 0 {
		s.known = slices.Delete(s.known, s.fixed, s.fixed+excess)
	}
}

// Remove returns text with a [Marker] for each secret, also where an address escapes it.
func (s *Secrets) Remove(text string) string {
	s.mu.Lock()
	if s.replacer == nil {
		forms := map[string]bool{}
		for _, secret := range s.known {
			forms[secret], forms[url.QueryEscape(secret)] = true, true
		}
		var pairs []string
		for _, form := range slices.SortedFunc(maps.Keys(forms), func(a, b string) int { return len(b) - len(a) }) {
			pairs = append(pairs, form, Marker)
		}
		s.replacer = strings.NewReplacer(pairs...)
	}
	replacer := s.replacer
	s.mu.Unlock()
	return replacer.Replace(text)
}
