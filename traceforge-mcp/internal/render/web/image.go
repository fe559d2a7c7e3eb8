package web

import (
	"encoding/base64"
	"fmt"
	"html/template"
	"net/http"
	"slices"
	"strings"
)

// imageTypes are the formats that are shown. None of them can hold a script or
// name an address, as SVG can.
var imageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

const base64Alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="

// gallery counts down the bytes of images that a page has room for.
type gallery struct{ left int }

// imageIn returns the type and the base64 of the image that s holds, with or
// without a data URL around it. The type is read from the bytes, never from
// what the sender called them.
func imageIn(s string) (mediaType, encoded string) {
	const sniffed = 32 // characters, which is enough for each type's signature
	encoded = s
	if head, _, found := strings.Cut(s[:min(len(s), 100)], ";base64,"); found && strings.HasPrefix(s, "data:") {
		encoded = s[len(head)+len(";base64,"):]
	}
	if len(encoded) < sniffed {
		return "", ""
	}
	start, err := base64.StdEncoding.DecodeString(encoded[:sniffed])
	if err != nil {
		return "", ""
	}
	mediaType = http.DetectContentType(start)
	if !slices.Contains(imageTypes, mediaType) || strings.Trim(encoded, base64Alphabet) != "" {
		return "", ""
	}
	return mediaType, encoded
}

// image is a recorded image. Source is empty if the page has no room for it.
type image struct {
	About  string
	Source template.URL
}

// show returns s as an image, if it is one.
func (g *gallery) show(s string) (_ image, isImage bool) {
	mediaType, encoded := imageIn(s)
	if mediaType == "" {
		return image{}, false
	}
	shown := image{About: fmt.Sprintf("%s, %s bytes", mediaType, count(len(strings.TrimRight(encoded, "="))*3/4))}
	if len(encoded) <= g.left {
		g.left -= len(encoded)
		shown.Source = template.URL("data:" + mediaType + ";base64," + encoded) // both parts were checked
	}
	return shown, true
}
