// Package shorthand writes a sealed event in about a third of its bytes.
//
// An event is mostly field names and hexadecimal hashes. JSON has no use for
// the bytes below 0x20, nor UTF-8 for those from 0xf5, so they stand for those here:
//
//	0x00, n, n bytes   2n lower-case hexadecimal digits
//	0x01 to 0x1f       one of a fixed list of phrases
//	0xf5 to 0xfe       one of the phrases of coding agents
//	0xff, 16 bytes     a UUID in lower case
//
// Any other byte stands for itself, so an event that was stored in full is
// valid shorthand too.
package shorthand

import (
	"bytes"
	"encoding/hex"
	"slices"

	"github.com/google/uuid"
)

const (
	hexMark          = 0x00
	firstPhrase      = 0x01
	firstAgentPhrase = 0xf5
	uuidMark         = 0xff

	minHex = 6
	maxHex = 2 * 0xff
)

// phrases are part of the store's format, and must never change.
var phrases = [0x20 - firstPhrase]string{
	`{"agent_id":"`,
	`","attrs":{"call_id":"`,
	`","attrs":{"channel":"`,
	`","channel":"`,
	`","cost_nano_usd":"`,
	`","duration_ns":"`,
	`","key":"`,
	`","model":"`,
	`","parent_span_id":"`,
	`","phase":"`,
	`","priced":"true`,
	`","provider":"`,
	`","recorded_ns":"`,
	`","span_id":"`,
	`","status":"success`,
	`","tokens_cache_read":"`,
	`","tokens_in":"`,
	`","tokens_out":"`,
	`","tool":"`,
	`"},"call_site_id":"","call_site_ordinal":"0","event_id":"`,
	`","input_hash":"","kind":"LLM_CALL`,
	`","input_hash":"","kind":"TOOL_EXEC`,
	`","input_hash":"","kind":"`,
	`","logical_seq":"`,
	`","payload_ref":"`,
	`","prev_hash":"`,
	`","tenant_id":"`,
	`","this_hash":"`,
	`","trace_id":"`,
	`","ts_wall_ns":"`,
	`","vclock":""}`,
}

// agentPhrases are part of the format too.
var agentPhrases = [uuidMark - firstAgentPhrase]string{
	`{"agent_id":"claude-code`,
	`","attrs":{"channel":"transcript`,
	`","channel":"transcript`,
	`","harness":"claude-code`,
	`","harness":"`,
	`","origin":"`,
	`","service_tier":"standard`,
	`","tokens_cache_write":"`,
	`","tokens_cache_write_1h":"`,
	`","tokens_reasoning":"`,
}

// A code is the byte that stands for a phrase.
type code struct {
	phrase string
	stands byte
}

// keyByte is where the phrases that start alike first differ.
const keyByte = len(`","`)

// codes lists the phrases by their [keyByte], the longest first.
var codes = func() (table [256][]code) {
	add := func(first byte, phrases []string) {
		for i, phrase := range phrases {
			table[phrase[keyByte]] = append(table[phrase[keyByte]], code{phrase, first + byte(i)})
		}
	}
	add(firstAgentPhrase, agentPhrases[:])
	add(firstPhrase, phrases[:])
	for _, alike := range table {
		slices.SortStableFunc(alike, func(a, b code) int { return len(b.phrase) - len(a.phrase) })
	}
	return table
}()

// Append appends the shorthand for a sealed event, which must be compact JSON in UTF-8.
func Append(short, sealed []byte) []byte {
	for len(sealed) > 0 {
		if c, found := findPhrase(sealed); found {
			short, sealed = append(short, c.stands), sealed[len(c.phrase):]
			continue
		}
		digits := 0
		for digits < min(len(sealed), maxHex) && isHex[sealed[digits]] {
			digits++
		}
		if id, ok := readUUID(sealed, digits); ok {
			short, digits = append(append(short, uuidMark), id[:]...), uuidLength
		} else if digits >= minHex {
			digits -= digits % 2
			short, _ = hex.AppendDecode(append(short, hexMark, byte(digits/2)), sealed[:digits]) // all are digits
		} else {
			digits = max(digits, 1)
			short = append(short, sealed[:digits]...)
		}
		sealed = sealed[digits:]
	}
	return short
}

const uuidLength = 36

// readUUID returns the UUID that text starts with, given how many digits come first.
func readUUID(text []byte, digits int) (uuid.UUID, bool) {
	if digits != 8 || len(text) < uuidLength {
		return uuid.Nil, false
	}
	id, err := uuid.ParseBytes(text[:uuidLength])
	return id, err == nil && !bytes.ContainsAny(text[:uuidLength], "ABCDEF")
}

// findPhrase returns the longest phrase that text starts with.
func findPhrase(text []byte) (code, bool) {
	if text[0] != '"' && text[0] != '{' || len(text) <= keyByte {
		return code{}, false
	}
	for _, c := range codes[text[keyByte]] {
		if len(text) >= len(c.phrase) && string(text[:len(c.phrase)]) == c.phrase {
			return c, true
		}
	}
	return code{}, false
}

var isHex = func() (table [256]bool) {
	for _, digit := range "0123456789abcdef" {
		table[digit] = true
	}
	return table
}()

// maxSealed is far more than any event's limits allow.
const maxSealed = 1 << 20

// Expand returns the event that short stands for, in new memory. Damaged
// shorthand gives an event that fails its hash.
func Expand(short []byte) []byte {
	sealed := make([]byte, 0, min(len(short)+640, maxSealed))
	for i := 0; i < len(short) && len(sealed) < maxSealed; i++ {
		switch c := short[i]; {
		case c == hexMark && i+1 < len(short):
			digits := short[i+2 : min(i+2+int(short[i+1]), len(short))]
			sealed, i = hex.AppendEncode(sealed, digits), i+1+len(digits)
		case c == uuidMark && i+len(uuid.Nil) < len(short):
			sealed, i = append(sealed, uuid.UUID(short[i+1:]).String()...), i+len(uuid.Nil)
		case c >= firstPhrase && int(c-firstPhrase) < len(phrases):
			sealed = append(sealed, phrases[c-firstPhrase]...)
		case c >= firstAgentPhrase && c < uuidMark:
			sealed = append(sealed, agentPhrases[c-firstAgentPhrase]...)
		default:
			sealed = append(sealed, c)
		}
	}
	return sealed
}
