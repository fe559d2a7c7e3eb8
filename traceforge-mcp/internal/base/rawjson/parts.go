package rawjson

import (
	"bytes"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
)

// Decoded, a part of a value takes about a hundred bytes, though it may be written
// in three. So a large value must have bytes in proportion to its parts.
const (
	freeParts    = 250_000
	bytesPerPart = 10
)

// ErrCrowded is returned for a value that would take far more memory than its size.
var ErrCrowded = fmt.Errorf("it has too many parts for its size: the limit is %d, and one more for each %d bytes",
	freeParts, bytesPerPart)

// Crowded reports whether so many parts are too many for a value of the given size.
func Crowded(parts, size int) bool { return parts > freeParts+size/bytesPerPart }

// CheckParts returns [ErrCrowded] if value is [Crowded] with members and elements,
// at any depth. Numbers in a list do not count: embeddings and token ids come by
// the million, and nothing decodes them.
func CheckParts(value []byte) error {
	if !Crowded(len(value)/2, len(value)) {
		return nil
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value), Lenient)
	for parts := 0; !Crowded(parts, len(value)); {
		parent, index := decoder.StackIndex(decoder.StackDepth())
		token, err := decoder.ReadToken()
		if err != nil {
			return nil //nolint:nilerr // nothing is decoded past the end, or past a fault
		}
		kind := token.Kind()
		isMember := parent == '{' && index%2 == 1
		isElement := parent == '[' && kind != ']' && kind != '0'
		if isMember || isElement {
			parts++
		}
	}
	return ErrCrowded
}
