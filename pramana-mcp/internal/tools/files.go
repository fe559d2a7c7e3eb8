package tools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// readFile gives read the file that an argument names, until ctx ends. It returns
// the absolute path, and names it in any error: a client may start the server in
// any folder.
func readFile[T any](ctx context.Context, argument, path string, read func(io.Reader) (T, error)) (result T, absolute string, err error) {
	absolute, err = resolve(path)
	if err != nil {
		return result, "", fmt.Errorf("%s: %w", argument, err)
	}
	file, err := openRegular(absolute)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return result, "", fmt.Errorf("%s: cannot open %s: %w; give the file's absolute path", argument, absolute, pathErr.Err)
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { file.Close() })()

	if result, err = read(file); err != nil && ctx.Err() != nil {
		err = errOutOfTime
	}
	if err != nil {
		err = fmt.Errorf("%s: cannot read %s: %w", argument, absolute, err)
	}
	return result, absolute, err
}

var errOutOfTime = errors.New("time ran out; check evidence of this size with evidence-verify")

// folderAt returns the folder that path names, or nil if it names none. Once ctx
// has ended, no more of its files open.
func folderAt(ctx context.Context, path string) fs.FS {
	absolute, err := resolve(path)
	if err != nil {
		return nil
	}
	info, err := os.Stat(absolute)
	if err != nil || !info.IsDir() {
		return nil
	}
	return timedFolder{os.DirFS(absolute).(fs.StatFS), ctx}
}

type timedFolder struct {
	fs.StatFS
	ctx context.Context
}

func (f timedFolder) Open(name string) (fs.File, error) {
	if f.ctx.Err() != nil {
		return nil, errOutOfTime
	}
	return f.StatFS.Open(name)
}

// openRegular refuses a pipe or a device, which could block for ever or be the
// server's own input. Any error is a *fs.PathError.
func openRegular(path string) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "open", Path: path, Err: errors.New("not a regular file")}
	}
	return os.Open(path)
}

// resolve reads a path as a shell would: without quotes, and with ~ for home.
func resolve(path string) (string, error) {
	for _, quote := range []string{`"`, `'`} {
		if len(path) >= 2 && strings.HasPrefix(path, quote) && strings.HasSuffix(path, quote) {
			path = path[1 : len(path)-1]
		}
	}
	if rest, ok := strings.CutPrefix(path, "~"); ok && (rest == "" || os.IsPathSeparator(rest[0])) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		path = filepath.Join(home, rest)
	}
	return filepath.Abs(path)
}
