package child

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Listens reports whether a process that this one has started, however indirectly,
// listens on a TCP port. known is false if nothing does yet, or if that cannot be told.
func Listens(port int) (listens, known bool) {
	var sockets []string
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		rows, _ := os.ReadFile(table)
		for row := range strings.Lines(string(rows)) {
			const local, state, inode, listening = 1, 3, 9, "0A"
			fields := strings.Fields(row)
			if len(fields) > inode && fields[state] == listening &&
				strings.HasSuffix(fields[local], fmt.Sprintf(":%04X", port)) {
				sockets = append(sockets, "socket:["+fields[inode]+"]")
			}
		}
	}
	return len(sockets) > 0 && descendantHolds("self", sockets), len(sockets) > 0
}

func descendantHolds(pid string, files []string) bool {
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range bytes.FieldsSeq(children) {
			open, _ := filepath.Glob("/proc/" + string(child) + "/fd/*")
			holds := slices.ContainsFunc(open, func(link string) bool {
				file, _ := os.Readlink(link)
				return slices.Contains(files, file)
			})
			if holds || descendantHolds(string(child), files) {
				return true
			}
		}
	}
	return false
}
