package canon

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// AppendString appends the canonical form of s, which must be valid UTF-8.
func AppendString(dst []byte, s string) []byte {
	dst = append(dst, '"')
	start := 0
	for i := range len(s) {
		if c := s[i]; c < ' ' || c == '"' || c == '\\' {
			dst = appendRune(append(dst, s[start:i]...), rune(c))
			start = i + 1
		}
	}
	return append(append(dst, s[start:]...), '"')
}

// appendRune appends r as a canonical string holds it.
func appendRune(dst []byte, r rune) []byte {
	const hexDigits = "0123456789abcdef"
	switch r {
	case '"', '\\':
		return append(dst, '\\', byte(r))
	case '\b':
		return append(dst, `\b`...)
	case '\f':
		return append(dst, `\f`...)
	case '\n':
		return append(dst, `\n`...)
	case '\r':
		return append(dst, `\r`...)
	case '\t':
		return append(dst, `\t`...)
	}
	if r < ' ' {
		return append(dst, '\\', 'u', '0', '0', hexDigits[r>>4], hexDigits[r&0xf])
	}
	return utf8.AppendRune(dst, r)
}

// string rewrites the string at f.pos, and reports whether it had an escape.
// Only \/ and \u can change, so all that lies between them is copied at once.
func (f *Formatter) string() (escaped bool) {
	in, start := f.in, f.pos
	for i := start + 1; ; {
		i = quoteOrBackslash(in, i)
		if in[i] == '"' {
			f.flat = append(f.flat, in[start:i+1]...)
			f.pos = i + 1
			return escaped
		}
		escaped = true
		switch in[i+1] {
		case '/':
			f.flat = append(f.flat, in[start:i]...)
			start = i + 1
			i += 2
		case 'u':
			r, size := f.unicodeEscape(in[i:])
			f.flat = appendRune(append(f.flat, in[start:i]...), r)
			i += size
			start = i
		default:
			i += 2
		}
	}
}

// quoteOrBackslash returns the index of the first such byte from i on, which
// must exist. It tests eight bytes at a time.
func quoteOrBackslash(in []byte, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(in); i += 8 {
		word := binary.LittleEndian.Uint64(in[i:])
		quotes, slashes := word^(ones*'"'), word^(ones*'\\')
		if zeros := ((quotes-ones)&^quotes | (slashes-ones)&^slashes) & highs; zeros != 0 {
			return i + bits.TrailingZeros64(zeros)/8
		}
	}
	for in[i] != '"' && in[i] != '\\' {
		i++
	}
	return i
}

// unicodeEscape decodes the \uXXXX, or the surrogate pair, that in begins with.
func (f *Formatter) unicodeEscape(in []byte) (r rune, size int) {
	r = hexRune(in[2:6])
	if !utf16.IsSurrogate(r) {
		return r, 6
	}
	if in[6] == '\\' && in[7] == 'u' {
		if r = utf16.DecodeRune(r, hexRune(in[8:12])); r != utf8.RuneError {
			return r, 12
		}
	}
	f.fail("a string holds half a surrogate pair")
	return utf8.RuneError, 6
}

func hexRune(digits []byte) (r rune) {
	for _, c := range digits {
		r = r<<4 | rune(c&0xf+9*(c>>6)) // letters, in either case, have bit 6 set
	}
	return r
}

func (f *Formatter) number() {
	end, integer := f.pos, true
	for ; end < len(f.in); end++ {
		if c := f.in[end]; c == '.' || c == 'e' || c == 'E' {
			integer = false
		} else if (c < '0' || c > '9') && c != '-' && c != '+' {
			break
		}
	}
	text := f.in[f.pos:end]
	f.pos = end
	if integer {
		if string(text) == "-0" {
			text = text[1:]
		}
		f.flat = append(f.flat, text...)
		return
	}
	x, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		f.fail("a number is too large for a float64")
		f.flat = append(f.flat, text...)
		return
	}
	f.flat = appendFloat(f.flat, x)
}

func appendFloat(dst []byte, x float64) []byte {
	if size := math.Abs(x); size >= 1e16 || 0 < size && size < 1e-4 {
		return strconv.AppendFloat(dst, x, 'e', -1, 64)
	}
	start := len(dst)
	dst = strconv.AppendFloat(dst, x, 'f', -1, 64)
	if bytes.IndexByte(dst[start:], '.') < 0 {
		dst = append(dst, ".0"...)
	}
	return dst
}
