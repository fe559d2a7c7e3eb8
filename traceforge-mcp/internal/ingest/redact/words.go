package redact

import (
	"slices"
	"strings"
)

// A name gives its value away by a telling word, which may stand anywhere in it. The
// words before and after that one say how sure it is.

// A tellingWord is in lower case, without separators.
type tellingWord struct {
	word        string
	sensitivity sensitivity
	// alone says that it does not count as the end of a longer word, as in "monkey".
	alone bool
}

// tellingWords are tried in this order, and are listed by their last letter.
var tellingWords = func() (byLast [256][]tellingWord) {
	for _, row := range []tellingWord{
		{"password passwd passphrase secret storepass keypass sshpass requirepass apikey secretkey accesskey " +
			"accountkey privatekey apitoken accesstoken authtoken bearertoken refreshtoken securitytoken " +
			"sessiontoken traceforgetoken", credential, false},
		{"pwd", abbreviated, true},
		{"pass", ambiguous, true},
		{"passwords secrets credential credentials", qualified, false},
		{"creds pw psk passcode", qualified, true},
		{"token", token, false},
		{"signingkey encryptionkey masterkey licensekey subscriptionkey appkey authkey sharedkey hmackey keydata " +
			"apikeys phpsessid jsessionid connectsid", opaque, false},
		{"key salt pepper pat", opaque, true},
		{"auth", login, true},
		{"authorization", authorization, false},
		{"cookie cookies", cookie, true},
	} {
		for word := range strings.FieldsSeq(row.word) {
			last := word[len(word)-1]
			byLast[last] = append(byLast[last], tellingWord{word, row.sensitivity, row.alone})
		}
	}
	return byLast
}()

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

var (
	// Before "key" or "token", these words make it a label or a place in a list.
	labelWords = setOf("public pub publishable site host cache sort partition range row foreign object s3 file " +
		"storage idempotency dedup dedupe unique lookup group routing message event item issue project " +
		"page next prev previous last first start end stop continuation pagination paging cursor sync delta " +
		"skip resume progress change lock task cancel cancellation request input output eos bos pad unk gpg")
	// After a telling word, these make the name that of something about a secret.
	aboutWords = setOf("id ids name names file path dir url uri endpoint arn ref type kind length len size count " +
		"min max limit policy field header prefix suffix env var expires expiry expiration at ttl timeout version " +
		"hash hasher hashers digest fingerprint algorithm alg method provider manager store required enabled " +
		"label hint prompt error message regex pattern format user username email address usage source")
	// After a telling word, these say only which of several it is.
	whichWords = setOf("prod production live dev development stage staging test qa uat local old new current " +
		"previous primary secondary backup admin root base value raw plain plaintext text hex b64 confirm confirmation")
)

// maxWordsAfter is how many words may follow a telling word.
const maxWordsAfter = 3

// builtInName judges the name that text ends in.
func builtInName(text string) sensitivity {
	end := len(text)
	for range maxWordsAfter + 1 {
		if s := lastWord(text[:end]); s != harmless {
			return s.followedBy(text, end)
		}
		start := startOfWord(text, end)
		if start == end || start == 0 {
			break
		}
		for end = start; end > 0 && isJoiner(text[end-1]); {
			end--
		}
	}
	return harmless
}

func isJoiner(c byte) bool { return c == '_' || c == '-' || c == '.' }

// startOfWord returns where the word or number starts that ends at end.
func startOfWord(text string, end int) int {
	start := end
	for start > 0 && isLower(text[start-1]) {
		start--
	}
	switch {
	case start < end && start > 0 && isUpper(text[start-1]):
		return start - 1
	case start < end:
		return start
	}
	for start > 0 && isDigit(text[start-1]) {
		start--
	}
	withLetter := text[max(start-1, 0):end]
	if start < end && !strings.EqualFold(withLetter, "b64") && !strings.EqualFold(withLetter, "s3") {
		return start
	}
	for start > 0 && (isUpper(text[start-1]) || start < end && isLower(text[start-1]) && isDigit(text[start])) {
		start--
	}
	return start
}

// wordBefore returns, in lower case, the word of a name that comes before text[at:].
func wordBefore(text string, at int) string {
	for at > 0 && isJoiner(text[at-1]) {
		at--
	}
	return strings.ToLower(text[startOfWord(text, at):at])
}

// inCapitals reports whether the name that text ends in is written as a variable of
// the environment is.
func inCapitals(text string) bool {
	name := text[wordStart(text):]
	name = name[strings.LastIndexByte(name, '.')+1:]
	return hasLetter(name) && name == strings.ToUpper(name)
}

// lastWord returns what the word that text ends in says of a value.
func lastWord(text string) sensitivity {
	if len(text) < 2 {
		return harmless
	}
	penultimate := text[len(text)-2] | 0x20
	for _, t := range tellingWords[text[len(text)-1]|0x20] {
		if t.word[len(t.word)-2] != penultimate {
			continue
		}
		if start, ok := ending(text, t.word); ok && (!t.alone || startsName(text, start)) {
			return t.at(text, start)
		}
	}
	return harmless
}

// at returns the word's sensitivity where it is text[start:].
func (t tellingWord) at(text string, start int) sensitivity {
	switch t.word {
	case "pass":
		if strings.HasSuffix(text, "_PASS") {
			return abbreviated
		} else if text[start:] == "PASS" { // which is what a test prints
			return harmless
		}
	case "token", "key":
		before := wordBefore(text, start)
		switch {
		case labelWords[before] && (t.word == "key" || !inCapitals(text)):
			return harmless
		case t.word == "key" && before == "" && !inCapitals(text):
			return mixed
		case t.word == "token" && before != "" && !inCapitals(text):
			return opaque
		}
	}
	return t.sensitivity
}

// followedBy returns the sensitivity of a name whose telling word ends at end, and
// would give it s if nothing followed.
func (s sensitivity) followedBy(text string, end int) sensitivity {
	onlyWhich := true
	for at := len(text); at > end; {
		start := max(startOfWord(text, at), end)
		word := strings.ToLower(text[start:at])
		if aboutWords[word] {
			return harmless
		}
		onlyWhich = onlyWhich && (whichWords[word] || !hasLetter(word))
		for at = start; at > end && isJoiner(text[at-1]); {
			at--
		}
	}
	switch {
	case end == len(text), onlyWhich && s <= qualified:
		return s
	case onlyWhich && s == credential && (inCapitals(text) || hasLetter(text[end:])): // a form has password1 and password2
		return abbreviated
	case s == credential, s == abbreviated, s == qualified:
		return qualified
	case s == ambiguous, s == cookie, s == login:
		return harmless
	case inCapitals(text):
		return opaque
	}
	return mixed
}

// These names are everyday words, except before a random value with no quotes: the
// first in an address's query, and the second wherever it stands.
var (
	queryNames = []string{"key", "code", "ticket", "sid", "jwt", "hmac", "appid"}
	proofNames = []string{"signature", "sig", "sessionid", "_session"}
)

// isParameter reports whether the equals sign at at follows one of those names.
func isParameter(text string, at int) bool {
	if at == 0 || at+1 == len(text) || isQuote(text[at+1]) || text[at+1] == '\\' {
		return false
	}
	before := text[max(0, at-maxName):at]
	start := wordStart(before)
	name := before[start:]
	inQuery := start == 0 || before[start-1] == '?' || before[start-1] == '&'
	return inQuery && slices.ContainsFunc(queryNames, func(n string) bool { return strings.EqualFold(name, n) }) ||
		slices.ContainsFunc(proofNames, func(n string) bool {
			from := len(name) - len(n)
			return from >= 0 && (name[from:] == n || n == "signature" && strings.EqualFold(name[from:], n)) &&
				(n[0] == '_' || startsName(name, from))
		})
}
