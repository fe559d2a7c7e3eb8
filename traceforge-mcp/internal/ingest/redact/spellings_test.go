package redact

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/sharedtest"
)

var (
	hole      = regexp.MustCompile(`\{(word|hex|b64):(\d+)\}`)
	alphabets = map[string]string{
		"hex":  "0123456789abcdef",
		"word": "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ",
		"b64":  "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ+/",
	}
)

// assertShape fills the holes of a shape with random characters, many times over. If they
// are secret, none may be left, in plain text or in JSON. If not, nothing may change.
func assertShape(t *testing.T, shape string, secret bool) {
	t.Helper()
	random, r := rand.New(rand.NewPCG(1, 2)), newRedactor()
	for range 40 {
		var values []string
		text := hole.ReplaceAllStringFunc(shape, func(h string) string {
			parts := hole.FindStringSubmatch(h)
			length, _ := strconv.Atoi(parts[2])
			value := make([]byte, length)
			for i := range value {
				value[i] = alphabets[parts[1]][random.IntN(len(alphabets[parts[1]]))]
			}
			values = append(values, string(value))
			return string(value)
		})
		for _, text := range []string{text, inJSON(t, text)} {
			after := apply(text, r.find(text, 0))
			ok := assert.Equal(t, after, apply(after, r.find(after, 0)), "a second pass changes nothing")
			if !secret {
				ok = assert.Equal(t, text, after) && ok
			}
			for _, value := range values {
				ok = ok && (!secret || assert.NotContains(t, after, value[len(value)-8:]) && assert.NotContains(t, after, value[:8]))
			}
			if !ok {
				return
			}
		}
	}
}

func TestEverydaySecrets(t *testing.T) {
	data, err := os.ReadFile(filepath.Join(sharedtest.Path(t, "secrets"), "shapes.json"))
	require.NoError(t, err)
	var shapes []struct {
		Text   string `json:"text"`
		Secret bool   `json:"secret"`
	}
	require.NoError(t, json.Unmarshal(data, &shapes))
	require.NotEmpty(t, shapes)
	for _, shape := range shapes {
		assertShape(t, shape.Text, shape.Secret)
	}
}

// TestKinds reads a shape from each line of its files. ⏎ is a line break, ⇥ a tab, ␛ an
// escape, and BEGIN and END stand for the first and last lines of a private key.
func TestKinds(t *testing.T) {
	signs := strings.NewReplacer("⏎", "\n", "⇥", "\t", "␛", "\x1b", "BEGIN", pemLine("BEGIN"), "END", pemLine("END"))
	for file, secret := range map[string]bool{"secret.txt": true, "harmless.txt": false} {
		data, err := os.ReadFile(filepath.Join("testdata", file))
		require.NoError(t, err)
		for line := range strings.Lines(string(data)) {
			if line = strings.TrimRight(line, "\r\n"); line != "" && !strings.HasPrefix(line, "# ") {
				assertShape(t, signs.Replace(line), secret)
			}
		}
	}
}

func TestOnlyTheSecretIsReplaced(t *testing.T) {
	opaque := invented("", 24)
	assertAll(t, t.TempDir(),
		"Set-Cookie: theme=dark; id=‹cookie:"+opaque+"›; Path=/account1; Expires=Wed, 21 Oct 2026 07:28:00 GMT; HttpOnly",
		"curl -H 'Cookie: a=‹cookie:"+opaque+"›' https://example.com/?page=123456x",
		"\x1b[1mDB_PASSWORD\x1b[m=\x1b[32m‹field:swordfish›\x1b[m ok",
		"to=https%3A%2F%2Fa%3Fpassword%3D‹field:sword%21fish›%26page%3D2",
		"api_key: str = \"‹field:k›\"\nport: int = 80",
		"1\t‹private-key:"+pemLine("BEGIN")+"\n2\t"+keyLine+"›\n3\tthe file goes on",
	)
}

func TestRulesFitTheSieve(t *testing.T) { assert.LessOrEqual(t, len(builtInRules()), maxRules) }

func TestNoTokenOfTheStoreIsKeptInAnySpelling(t *testing.T) {
	const (
		old     = "K3VQ7ZD2MXR5TLW6HJN4BYC2FA" // as they were made before they had a prefix
		given   = "correct-horse/battery+staple"
		noted   = "only-the-server-was-told"
		saved   = "Pn4tW8cQ2xLr7VbK9mZd"
		unnamed = "R6WD3NJQ7XK2VTM5ZBH4LCY7GE"
	)
	t.Setenv("TRACEFORGE_TOKEN", given)
	for _, settings := range []string{"{}", `{"enabled": false}`} {
		dir := withSettings(t, settings)
		for name, content := range map[string]string{
			"token": "\uFEFF" + old + "\r\n", "outbox/0f/token": saved + "\n", "tokens/" + hashOf(TokenPrefix+unnamed) + ".json": "{}",
		} {
			require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		}
		require.NoError(t, NoteToken(dir, noted))

		for _, token := range []string{old, given, noted, saved, TokenPrefix + unnamed} {
			encoded := func(before string) string { return base64.StdEncoding.EncodeToString([]byte(before + token + "\n")) }
			var percent, escaped string
			for _, c := range []byte(token) {
				percent, escaped = percent+fmt.Sprintf("%%%02X", c), escaped+fmt.Sprintf(`\u%04x`, c)
			}
			for _, spelling := range []string{
				token, "x" + token + "x", url.QueryEscape(token), percent, escaped, hex.EncodeToString([]byte(token)),
				encoded(""), encoded("a"), encoded("u:"), encoded(strings.Repeat("PATH=/bin\n", 40)), token[:9] + "\x1b[31m" + token[9:],
			} {
				for _, text := range []string{spelling, `["a", "` + spelling + `"]`, inJSON(t, "see "+spelling)} {
					assert.Contains(t, redacted(t, dir, text), marker("traceforge-token"), "%s in %s", token, text)
				}
			}
			d := event.Draft{Event: event.Event{TraceID: token, CallID: token, Kind: event.Note, Channel: event.Hook}}
			require.NoError(t, Filter(dir)(&d))
			assert.NotContains(t, d.TraceID+d.CallID, token)
		}
		assertAll(t, dir,
			"HEADERS=Authorization=Bearer%20‹traceforge-token:"+old+"›",
			"‹traceforge-token:"+strings.ToLower(old)+"› ‹traceforge-token:"+unnamed+"›",
			"‹traceforge-token:"+old[:20]+"›\n"+old[20:],
			"correct-horse, only-the-server-was-here and A3VQ7ZD2MXR5ALW6HJN4BYC2FB stay",
		)
	}
}

func TestTextKeepsItsRulesWhenTheFileBreaks(t *testing.T) {
	dir := withSettings(t, `{"patterns": ["ACME-\\d+"]}`)
	redact, err := Text(dir)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "secrets.json"), []byte("{"), 0o600))
	assert.Equal(t, "[REDACTED:pattern]", redact("ACME-1"))
	_, err = Text(dir)
	assert.ErrorContains(t, err, "secrets.json")
}
