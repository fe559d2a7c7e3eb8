package compare

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Fingerprint returns a short text that is the same for two JSON values just when
// they mean the same.
func Fingerprint(value string) string { return string(canonical(`{"":` + value + "}")) }

// canonical returns bytes that are equal for two JSON values just when
// they mean the same. Text that is not JSON, or is ambiguous as JSON (a key
// twice, half a surrogate pair), equals only itself.
func canonical(value string) []byte {
	dec := jsontext.NewDecoder(bytes.NewBufferString(value))
	form, err := appendValue(nil, dec)
	if _, end := dec.ReadToken(); err != nil || !errors.Is(end, io.EOF) {
		return []byte("!" + value)
	}
	return form
}

func appendValue(form []byte, dec *jsontext.Decoder) ([]byte, error) {
	token, err := dec.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '{':
		return appendObject(form, dec)
	case '[':
		for form = append(form, '['); dec.PeekKind() != ']'; form = append(form, ',') {
			if form, err = appendValue(form, dec); err != nil {
				return nil, err
			}
		}
		_, err = dec.ReadToken()
		return append(form, ']'), err
	case '"':
		return appendString(form, token.String()), nil
	case '0':
		return appendNumber(form, token.String()), nil
	default:
		return append(form, token.String()...), nil
	}
}

// appendObject appends a hash of the sorted members, so that nested objects
// are not copied once for each level.
func appendObject(form []byte, dec *jsontext.Decoder) ([]byte, error) {
	var members [][]byte
	for dec.PeekKind() != '}' {
		token, err := dec.ReadToken()
		if err != nil {
			return nil, err
		}
		member, err := appendValue(appendString(nil, token.String()), dec)
		if err != nil {
			return nil, err
		}
		members = append(members, member)
	}
	slices.SortFunc(members, bytes.Compare)
	sum := sha256.Sum256(bytes.Join(members, []byte{','}))
	_, err := dec.ReadToken()
	return append(append(form, '{'), sum[:]...), err
}

func appendString(form []byte, s string) []byte {
	form = strconv.AppendInt(append(form, '"'), int64(len(s)), 10)
	return append(append(form, ':'), s...)
}

// appendNumber appends a JSON number as its significant digits and a power of
// ten. No digit is rounded away.
func appendNumber(form []byte, number string) []byte {
	mantissa, power, scientific := strings.Cut(strings.ToLower(number), "e")
	mantissa, negative := strings.CutPrefix(mantissa, "-")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits := strings.TrimLeft(whole+fraction, "0")
	significant := strings.TrimRight(digits, "0")
	if significant == "" {
		return append(form, '0')
	}
	var exponent int64
	if scientific {
		var err error
		if exponent, err = strconv.ParseInt(power, 10, 62); err != nil {
			return append(form, "!"+number...) // too vast to equal any other spelling
		}
	}
	if negative {
		form = append(form, '-')
	}
	exponent += int64(len(digits) - len(significant) - len(fraction))
	return strconv.AppendInt(append(append(form, significant...), 'e'), exponent, 10)
}
