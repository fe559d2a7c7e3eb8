package redact

import (
	"encoding/base64"
	"slices"
	"strings"
)

// builtInRules returns the rules that tell a secret by its shape, or by the words
// just before it. Where two find the same one, the first names it.
func builtInRules() (rules []rule) {
	for _, p := range prefixed {
		for prefix := range strings.FieldsSeq(p.prefixes) {
			rules = append(rules, rule{kind: p.kind, anchor: prefix, match: p.match})
		}
	}
	for _, digit := range digits { // as Microsoft Entra's client secrets are
		rules = append(rules, rule{kind: "api-key", anchor: string(digit) + "Q~", match: markedInside(3, 31)})
	}
	return append(rules, []rule{
		{kind: "api-key", anchor: ".atlasv1.", match: markedInside(14, 60)},
		{kind: "api-key", anchor: "_mmk", match: maxMindKey},
		{kind: "api-key", anchor: ":AA", match: telegramToken},
		{kind: "private-key", anchor: pemBegin, match: pemKey},
		{kind: "private-key", anchor: pemEnd, match: pemTail},
		{kind: "private-key", anchor: "Private-Lines: ", match: puttyKey},
		{kind: "bearer-token", anchor: "bearer ", anyCase: true, match: bearerToken},
		{kind: "bearer-token", anchor: "Bearer+", match: bearerToken},
		{kind: "password", anchor: "basic ", anyCase: true, match: basicCredentials},
		{kind: "password", anchor: "://", match: urlPassword},
		{kind: "password", anchor: `:\/\/`, match: urlPassword},
		{kind: "password", anchor: "@tcp(", match: mysqlPassword},
		{kind: "password", anchor: "@unix(", match: mysqlPassword},
		{kind: "password", anchor: "oracle:thin:", match: oraclePassword},
		{kind: "password", anchor: "sqlplus ", match: oraclePassword},
		{kind: "password", anchor: "identified by '", anyCase: true, match: sqlPassword},
		{kind: "password", anchor: "password '", anyCase: true, match: sqlPassword},
		{kind: "password", anchor: "machine ", match: netrcPassword},
		{kind: "field", anchor: "config set ", anyCase: true, match: setting},
		{kind: "field", anchor: "configure set ", match: setting},
		{kind: "field", anchor: "env ", anyCase: true, match: variable},
		{kind: "field", anchor: "setx ", anyCase: true, match: variable},
		{kind: "field", anchor: "set -x ", match: variable},
		{kind: "field", anchor: "set -gx ", match: variable},
		{kind: "field", anchor: "set -Ux ", match: variable},
		{kind: "field", anchor: "#define ", match: variable},
		{kind: "field", anchor: "|| ", match: fallback},
		{kind: "field", anchor: "?? ", match: fallback},
		{kind: "field", anchor: "?: ", match: fallback},
		{kind: "field", anchor: ") or ", match: fallback},
		{kind: "field", anchor: `variable "`, match: terraformDefault},
		{kind: "field", anchor: "data:", match: kubernetesData},
		{kind: "cookie", anchor: "\tTRUE\t/", match: cookieInJar},
		{kind: "cookie", anchor: "\tFALSE\t/", match: cookieInJar},
	}...)
}

func bearerToken(text string, at, after int) (int, int, bool) {
	end := withoutFullStop(text, skip(text, after, "-_.~+/=|"))
	token := text[after:end]
	return after, end, startsWord(text, at) &&
		(len(token) >= 8 && hasDigit(token) || len(token) >= 20 && !isPhrase(token))
}

func basicCredentials(text string, _, after int) (int, int, bool) {
	end := skip(text, after, "+/=")
	return after, end, isBasic(text[after:end])
}

// isBasic reports whether value is user:password in base64, as HTTP sends it.
func isBasic(value string) bool {
	decoded, err := base64.StdEncoding.DecodeString(value)
	return err == nil && len(value) >= 8 && slices.Contains(decoded, ':') && isPrintable(decoded)
}
