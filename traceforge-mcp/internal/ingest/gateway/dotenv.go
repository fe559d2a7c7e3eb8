package gateway

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// inDotEnv returns a function that reports whether a .env file sets a variable. Programs
// load the one in their folder or above it, but never over a variable that is set already.
func inDotEnv() func(variable string) bool {
	const maxSize = 1 << 20
	plain := strings.NewReplacer("\x00", "", "\r", "\n") // which makes UTF-16 and any line end readable
	var all []string
	dir, _ := os.Getwd()
	for previous := ""; dir != previous; previous, dir = dir, filepath.Dir(dir) {
		for _, name := range []string{".env", ".env.local"} {
			info, err := os.Stat(filepath.Join(dir, name))
			if err == nil && info.Mode().IsRegular() && info.Size() <= maxSize {
				data, _ := os.ReadFile(filepath.Join(dir, name))
				all = append(all, plain.Replace(string(data)))
			}
		}
	}
	return func(variable string) bool {
		assignment := regexp.MustCompile(`(?mi)^[^#\w\n]*(export\s+)?` + regexp.QuoteMeta(variable) + `\W*[=:]`)
		return assignment.MatchString(strings.Join(all, "\n"))
	}
}
