package redact

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

// invented makes a credential at run time, so that no scanner finds one here.
func invented(prefix string, length int) string {
	return prefix + strings.Repeat("Zq7", length)[:length]
}

var (
	anthropicKey = invented("sk-ant-api03-", 95)
	keyLine      = invented("MIIE", 60)
)

func pemLine(edge string) string { return "-----" + edge + " RSA PRIVATE" + " KEY-----" }

func withSettings(t testing.TB, text string) (dir string) {
	dir = t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "secrets.json"), []byte(text), 0o600))
	return dir
}

func redacted(t testing.TB, dir, text string) string {
	t.Helper()
	d := event.Draft{Event: event.Event{TraceID: "t", Kind: event.Note, Channel: event.CLI}, Content: event.Content{Input: text}}
	require.NoError(t, Filter(dir)(&d))
	assert.Equal(t, d.Content.Input != text, d.Redactions > 0, "the event says so: %s", text)
	return d.Content.Input
}

func inJSON(t testing.TB, text string) string {
	quoted, err := jsontext.AppendQuote(nil, text)
	require.NoError(t, err)
	return `{ "n":1.0, "\ud83d\ude00\ud83d":` + string(quoted) + `,"n":12345678901234567890}`
}

// assertRedacts checks a text, and the same within JSON to some depth. In
// text, ‹› enclose a secret's kind, a colon and the secret.
func assertRedacts(t *testing.T, dir, text string) {
	t.Helper()
	var before, after string
	for part := range strings.SplitSeq(text, "›") {
		plain, marked, found := strings.Cut(part, "‹")
		kind, secret, _ := strings.Cut(marked, ":")
		before, after = before+plain+secret, after+plain
		if found {
			after += marker(kind)
		}
	}
	for range 4 {
		assert.Equal(t, after, redacted(t, dir, before))
		assert.Equal(t, after, redacted(t, dir, after), "a second pass changes nothing")
		before, after = inJSON(t, before), inJSON(t, after)
	}
}

func TestKeysByShape(t *testing.T) {
	dir := t.TempDir()
	for _, key := range []string{
		"anthropic-key:" + anthropicKey,
		"openai-key:" + invented("sk-proj-", 120),
		"api-key:" + invented("sk-", 48),
		"api-key:sk-or-v1-" + strings.Repeat("0f", 32),
		"google-key:" + invented("AIza", 35),
		"aws-key:AKIA" + strings.Repeat("Z7", 8),
		"github-token:" + invented("ghp_", 36),
		"github-token:" + invented("github_pat_11_", 70),
		"huggingface-token:" + invented("hf_", 34),
		"slack-token:" + invented("xoxb-12-34-", 24),
		"stripe-key:" + invented("sk_live_", 24),
		"traceforge-token:tfk_" + strings.Repeat("Z7", 13),
		"jwt:" + invented("eyJ", 17) + invented(".eyJ", 30) + invented(".", 43),
		"private-key:" + pemLine("BEGIN") + "\n" + keyLine + "\r\nAB==\n" + pemLine("END"),
		"private-key:" + pemLine("BEGIN") + `\n` + keyLine + `\n` + pemLine("END"),
	} {
		for _, around := range []string{"%", "é \"%\", and on", "first\n%.\n", "KEY=%", "${K:-%}", `cut\n%`, "\x1b[1m%\x1b[0m", "% %"} {
			assertRedacts(t, dir, strings.ReplaceAll(around, "%", "‹"+key+"›"))
		}
	}
}

func TestSecretsByContext(t *testing.T) {
	dir, opaque := t.TempDir(), invented("", 24)
	for _, text := range []string{
		`curl -H "Authorization: Bearer ‹bearer-token:` + opaque + `›" https://example.com`,
		`authorization: basic ‹password:YWRhOnB3MQ==›`,
		`Authorization: token ‹field:` + opaque + `›`,
		`{"Authorization":"Bearer ‹bearer-token:` + opaque + `›"}`,
		`{"Authorization":"‹field:Bearer abc›"}`,
		`postgres://ada:‹password:p@ss#1›@db.example:5432/app and redis://:‹password:pw›@cache`,
		`https://example.com/?page=2&api_key=‹field:` + opaque + `›&token=‹field:` + opaque + `›`,
		"PGPASSWORD=‹field:swordfish› psql\nAWS_SECRET_ACCESS_KEY=‹field:a/b+c›\r\nCI_TOKEN=‹field:" + opaque + "›",
		"db:\n  password: ‹field:hunter2›\n  client-secret: '‹field:two words›'",
		`login --password ‹field:hunter2› --api-key=‹field:abc123› --user ada`,
		`password := "‹field:a\"b›"`,
		`curl -d "{\"password\":\"‹field:pw›\"}"`,
		`{"user":"ada","dbPassword":"‹field:a\"b\\›","x-api-key":"‹field:k›"}`,
		`{"rows":[{"password":"‹field:pw›"},{"password":"‹field:cut sho›`,
		`["server","--api-key","‹field:k›","--port","80"]`,
		`[{"name":"DB_PASSWORD","value":"‹field:pw›"},{"name":"PORT","value":"80"}]`,
		`{"‹anthropic-key:` + anthropicKey + `›":true}`,
		"{\"a\":1}\n{\"secret\":\"‹field:pw›\"}\n",
		"‹private-key:" + pemLine("BEGIN") + "\n" + keyLine + "\nMIIE›",
		`["+` + pemLine("BEGIN") + `","‹private-key:+` + keyLine + `›","+` + pemLine("END") + `","next"]`,
		`{"url":"https:\/\/ada:‹password:p\u00e9\ud83d\ude00›@example.com\/"}`,
		`{"k":"\u00e9 ‹anthropic-key:\u0073k\u002dant` + anthropicKey[6:] + `›\u0020"}`,
	} {
		assertRedacts(t, dir, text)
	}
}

func TestOrdinaryTextStays(t *testing.T) {
	dir := t.TempDir()
	for _, text := range []string{
		"task-force-for-the-risk-assessment-of-2026, sk-learn-compatible-estimators-v2",
		"The bearer of this letter has bearer responsibilities. Basic understanding of Bearer authentication.",
		`Authorization: Bearer $TOKEN, or Bearer <token>; API_KEY=${{ secrets.KEY }} PASSWORD=$PW SECRET= next`,
		`password = request.form["password"]; api_key=api_key; secret: string; if password == other1 {`,
		`pw = input("Password: ") + suffix("x"); secret = sha256(data); private_key: Ed25519PrivateKey`,
		"Forgot your password: click here. The secret: patience.",
		"http://localhost:8080/a@b https://example.com:443?to=a@b.example ssh://git@example.com:22 http://[::1]:80",
		"postgres://ada:${PGPASSWORD}@db postgres://%s:%s@%s",
		`if line == "` + pemLine("BEGIN") + `" { open() } else if line == "` + pemLine("END") + `" {}`,
		"-----BEGIN PUBLIC KEY-----\n" + keyLine + "\n-----END PUBLIC KEY-----",
		`{"password":{"type":"string"},"secret":false,"api_key":"","passwd":null,"authorization":"approved by Ada"}`,
		`{"token":"Hello","max_tokens":5,"next_page_token":"` + invented("", 40) + `"}`,
		invented("", 100) + invented("AIza", 35) + invented("-sk-", 40),
		"550e8400-e29b-41d4-a716-446655440000 " + strings.Repeat("0f", 32),
	} {
		assertRedacts(t, dir, text)
	}
}

func TestUserRules(t *testing.T) {
	dir := withSettings(t, `{"patterns": ["ACME-\\d+", "badge (?P<secret>\\w+)", "\\b4\\d{15}\\b", "(?s)<<.*>>"], "fields": ["PIN", "home_address"]}`)
	for _, text := range []string{
		"ticket ‹pattern:ACME-12› with badge ‹pattern:blue›, ‹anthropic-key:" + anthropicKey + "›",
		"‹pattern:<<a \"quoted\"\nACME-1 \\ text>>›",
		`{"cardPin":"‹field:1›","user.pin":"‹field:<2>›","spin":"3","HomeAddress":"‹field:1 Main St›"}`,
		"pin: ‹field:12›, spin: 12",
	} {
		assertRedacts(t, dir, text)
	}

	before := `{"pin": 1234, "home_address": {"lines": ["a"]}, "card": 4000000000000002, "password": 7, "n": 1e400}`
	after := `{"pin": "[REDACTED:field]", "home_address": "[REDACTED:field]", "card": "[REDACTED:pattern]", "password": "[REDACTED:field]", "n": 1e400}`
	assert.Equal(t, after, redacted(t, dir, before))
	assert.Equal(t, inJSON(t, inJSON(t, after)), redacted(t, dir, inJSON(t, inJSON(t, before))))
}

func TestTurnedOff(t *testing.T) {
	assert.Equal(t, anthropicKey, redacted(t, withSettings(t, `{"enabled": false}`), anthropicKey))
}

func TestBadSettingsRefuseTheWrite(t *testing.T) {
	for text, cause := range map[string]string{
		`{"patterns": ["a", "hunter2("]}`: "pattern 2 is not a regular expression: missing closing )",
		`{"patterns": ["x*"]}`:            "pattern 1 matches empty text",
		`{"fields": ["_"]}`:               "field 1 has no name",
	} {
		err := Filter(withSettings(t, text))(&event.Draft{})
		require.ErrorContains(t, err, "secrets.json: "+cause)
		assert.NotContains(t, err.Error(), "hunter2")
		assert.NotErrorIs(t, err, event.ErrInvalid)
	}
}

func TestNoFieldReachesTheStore(t *testing.T) {
	st := storetest.New(t, Filter(t.TempDir()))
	d := event.Draft{Event: event.Event{TraceID: "t", Kind: event.ToolCall, Channel: event.Hook}}
	d.Content.Alternatives = make([]string, 2)
	fields := append(d.Content.Fields(), &d.Agent, &d.Tool, &d.Model, &d.Provider, &d.Tier)
	for _, field := range fields {
		*field = "with " + anthropicKey
	}
	assert.EqualValues(t, len(fields), storetest.Append(t, st, d)[0].Event.Redactions)
	file, err := os.ReadFile(storetest.Path(st))
	require.NoError(t, err)
	assert.False(t, strings.Contains(string(file), anthropicKey[:30])) //nolint:testifylint // NotContains would print the file
}

func FuzzJSONStaysValid(f *testing.F) {
	for _, rule := range builtInRules() {
		f.Add(`{"pin":[1],"a":"\ud83d ` + invented(rule.anchor, 40) + `\"x"}`)
		f.Add(rule.anchor)
	}
	f.Add(`--password "a\" secret:='b\ x://a:b@c ` + pemLine("BEGIN"))
	f.Add(`curl -su a:'b' -u"c:d" pin=A(b='c') ('pin', 1) name: pin value: 1 a=b;Pwd={c} <pin>1</pin> a:b@tcp(`)
	f.Add(`{"value":[1],"key":"pin"},[["pin",7]],["mysql","-px"]`)
	user, err := userFile{Patterns: []string{`x.?`, `7`}, Fields: []string{"pin"}}.rules()
	require.NoError(f, err)
	r := redactor{userRules: *user, memo: new(memo)}
	valid := func(text string) bool {
		return jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ToValidUTF8(text, "?")
		apply(text, r.find(text, 0))
		for _, text := range []string{"[" + text + "]", inJSON(t, text)} {
			after := apply(text, r.find(text, 0))
			if valid(text) {
				require.True(t, valid(after), "%s\n%s", text, after)
			}
		}
	})
}

func BenchmarkFilter(b *testing.B) {
	prose := "The flight to https://example.com/trips leaves at 10:45, and the basic fare has no bags.\n"
	row := `{"flight":"HAT170","date":"2026-05-20","price":172,"note":` + strconv.Quote(prose) + `},`
	for _, c := range []struct{ name, text string }{
		{"600B", "[" + strings.Repeat(row, 4) + "0]"},
		{"1MB_JSON", "[" + strings.Repeat(row, 6600) + "0]"},
		{"1MB_prose", strings.Repeat(prose, 11_000)},
		{"1MB_secrets", strings.Repeat(anthropicKey+"\n", 9000)},
		{"1MB_image", `{"data":"` + invented("/9j/", 1<<20) + `"}`},
		{"1MB_near_misses", strings.Repeat("secret=sk--eyJ--bearer_"+pemBegin+"x://", 25_000)},
		{"1MB_names", strings.Repeat("a_key=", 170_000)},
	} {
		b.Run(c.name, func(b *testing.B) {
			filter := Filter(b.TempDir())
			b.SetBytes(int64(len(c.text)))
			for b.Loop() {
				d := event.Draft{Event: event.Event{TraceID: "t", Kind: event.Note, Channel: event.CLI}, Content: event.Content{Output: c.text}}
				if err := filter(&d); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
