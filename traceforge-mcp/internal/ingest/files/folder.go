package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
)

// meantAsJSON matches the name of a file that is damaged if it is not valid JSON.
var meantAsJSON = lazy.Regexp(`(?i)\.(json|jsonl|ndjson)(\.gz|\.zst)?$`)

// folder reads the regular files below root.
func (im *importer) folder(root string) {
	for _, file := range im.walk(root) {
		err := im.file(file.path, file.FileInfo)
		switch {
		case im.ctx.Err() != nil:
			im.fail(root, im.ctx.Err())
			return
		case errors.Is(err, errUnknown), errors.Is(err, errEmpty),
			errors.Is(err, errNotJSON) && !meantAsJSON().MatchString(file.path):
			im.Foreign = append(im.Foreign, file.path)
		default:
			im.fail(file.path, err)
		}
		im.done += file.Size()
		im.advance(0)
	}
	if im.Files == 0 && len(im.Errors) == 0 {
		im.fail(root, withFormats(errors.New("the folder holds no file of a format that import reads")))
	}
}

type found struct {
	path string
	fs.FileInfo
}

// walk returns the regular files below root, oldest first, so that a session comes
// before those that have copied it. It follows links to files, but none to a folder
// other than root itself.
func (im *importer) walk(root string) (files []found) {
	store, _ := os.Stat(im.home)
	_ = filepath.WalkDir(root+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		im.fail(path, err)
		info, statErr := os.Stat(path)
		switch {
		case err != nil || statErr != nil:
		case entry.IsDir() && (entry.Name() == ".git" || os.SameFile(store, info)):
			return fs.SkipDir
		case info.Mode().IsRegular():
			files, im.total = append(files, found{path, info}), im.total+info.Size()
		}
		return nil
	})
	slices.SortStableFunc(files, func(a, b found) int { return a.ModTime().Compare(b.ModTime()) })
	return files
}
