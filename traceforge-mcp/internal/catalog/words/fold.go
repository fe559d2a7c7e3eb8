package words

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Fold appends text to dst in the form in which it is searched: in lower case,
// with accents and Hangul composed (Unicode's NFC), and with JSON's escapes
// undone. Python writes 日 as \u65e5, and each level of JSON around that
// doubles the backslash.
//
// Fold does not parse, so it works at any depth and on JSON that is cut off.
// It counts a run of backslashes as one. That one is dropped before a quote or
// a slash, and stays before a letter, where \n may as well be part of C:\new.
//
// Search filters that are kept on disk are made from folded text, so a change
// here needs a new run.Version, with which every trace is read again.
func Fold(dst, text []byte) []byte {
	start := len(dst)
	dst = slices.Grow(dst, len(text))
	ascii := true
	for len(text) > 0 {
		var plain []byte
		var escaped, allASCII bool
		plain, text, escaped = bytes.Cut(text, []byte(`\`))
		dst, allASCII = appendLower(dst, plain)
		ascii = ascii && allASCII
		if !escaped {
			break
		}
		text = bytes.TrimLeft(text, `\`)
		if r, rest, ok := cutCharacter(text); ok {
			dst, text = utf8.AppendRune(dst, unicode.ToLower(r)), rest
			ascii = ascii && r < utf8.RuneSelf
		} else if len(text) == 0 || text[0] != '"' && text[0] != '\'' && text[0] != '/' {
			dst = append(dst, '\\')
		}
	}
	if ascii {
		return dst
	}
	return appendComposed(dst[:start], bytes.Clone(dst[start:]))
}

// appendComposed appends text, whose ASCII is in lower case already, with the
// rest of it lowered and composed. Unicode's tables are slow, so it gives them
// only the stretches beyond ASCII, each with the letter that an accent may need.
func appendComposed(dst, text []byte) []byte {
	for len(text) > 0 {
		from := 0
		for from < len(text) && text[from] < utf8.RuneSelf {
			from++
		}
		to := from
		for to < len(text) && text[to] >= utf8.RuneSelf {
			to++
		}
		from = max(from-1, 0)
		stretch := norm.NFC.Bytes(bytes.Map(foldCase, text[from:to]))
		if rest, dotted := bytes.CutPrefix(stretch, []byte("i\u0307")); dotted {
			stretch = append([]byte("i"), rest...) // as the composed Turkish İ has become
		}
		dst, text = append(append(dst, text[:from]...), stretch...), text[to:]
	}
	return dst
}

// foldCase goes by way of the capital, so that Greek's two small sigmas meet.
func foldCase(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }

// appendLower appends text with its ASCII letters in lower case, and reports
// whether it is all ASCII. It takes eight bytes at a time.
func appendLower(dst, text []byte) (_ []byte, ascii bool) {
	const each = 0x01_01_01_01_01_01_01_01
	var seen uint64
	for ; len(text) >= 8; text = text[8:] {
		word := binary.LittleEndian.Uint64(text)
		seen |= word
		// Adding to a byte's low seven bits sets its top bit if it reaches a bound.
		low := word & (0x7f * each)
		capitals := (low + (0x80-'A')*each) &^ (low + (0x80-'Z'-1)*each) &^ word & (0x80 * each)
		dst = binary.LittleEndian.AppendUint64(dst, word|capitals>>2)
	}
	for _, c := range text {
		seen |= uint64(c)
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		dst = append(dst, c)
	}
	return dst, seen&(0x80*each) == 0
}

// cutCharacter reads the uXXXX that follows a backslash, with the second one
// that a character beyond U+FFFF needs.
func cutCharacter(text []byte) (r rune, rest []byte, ok bool) {
	r, rest, ok = cutUnit(text)
	if ok && utf16.IsSurrogate(r) {
		if low, after, ok := cutUnit(bytes.TrimLeft(rest, `\`)); ok {
			return utf16.DecodeRune(r, low), after, true
		}
		return 0, nil, false
	}
	return r, rest, ok
}

func cutUnit(text []byte) (unit rune, rest []byte, ok bool) {
	var code [2]byte
	if len(text) < 5 || text[0] != 'u' {
		return 0, nil, false
	}
	_, err := hex.Decode(code[:], text[1:5])
	return rune(binary.BigEndian.Uint16(code[:])), text[5:], err == nil
}
