package sandbox

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// mountAll makes every file read-only but those that p allows, and lays an overlay
// in memory on the folders where programs write. It returns those folders.
func mountAll(p *plan) (discarded []string, err error) {
	if slices.Contains(p.Allowed.Writable, "/") {
		return nil, nil
	}
	working, err := unix.Getwd()
	if err != nil {
		return nil, fmt.Errorf("find the working folder: %w", err)
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return nil, fmt.Errorf("make the mounts private: %w", err)
	}

	// What must stay real is copied first, and put back last. A socket is among it,
	// since none can be reached through an overlay.
	kept := slices.DeleteFunc(slices.Concat(p.Allowed.Writable, p.Allowed.Sockets), isAbstract)
	copies := make([]int, len(kept))
	for i, path := range kept {
		copies[i], err = unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
		if err != nil {
			return nil, fmt.Errorf("keep %s: %w", path, err)
		}
	}
	readOnly := &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}
	if err := unix.MountSetattr(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, readOnly); err != nil {
		return nil, fmt.Errorf("make the mounts read-only: %w", err)
	}
	folders := []string{working, os.Getenv("HOME"), os.TempDir(), "/tmp", "/var/tmp", "/dev/shm", os.Getenv("XDG_RUNTIME_DIR")}
	if discarded, err = overlayAll(folders, p); err != nil {
		return nil, err
	}
	for i, path := range kept {
		if err := unix.MoveMount(copies[i], "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
			return nil, fmt.Errorf("keep %s: %w", path, err)
		}
	}
	if err := unix.Chdir(working); err != nil {
		return nil, fmt.Errorf("enter %s again: %w", working, err)
	}
	return discarded, nil
}

func isAbstract(socket string) bool { return socket[0] == '@' }

// overlayAll overlays the folders that it can, and returns them. The others stay
// read-only, as one does that holds a mount point.
func overlayAll(folders []string, p *plan) (done []string, err error) {
	// Each is opened before any is covered, and is named by its descriptor from then on.
	lower := map[string]string{}
	for _, folder := range folders {
		path, err := realPath(folder)
		if err != nil || path == "/" || within(path, p.Allowed.Writable) {
			continue
		}
		if opened, err := hold(path); err == nil {
			lower[path] = opened
		}
	}
	if err := unix.Mount("tmpfs", p.temporary(), "tmpfs", 0, "mode=700"); err != nil {
		return nil, fmt.Errorf("mount a folder in memory: %w", err)
	}
	layers, err := hold(p.temporary())
	if err != nil {
		return nil, err
	}

	for i, path := range slices.Sorted(maps.Keys(lower)) {
		// One overlay serves the folders below it, so that files can be moved between them,
		// unless the way down passes a mount point or a folder of another owner.
		if within(path, done) && unix.Chown(path, -1, -1) == nil {
			continue
		}
		if overlay(path, lower[path], filepath.Join(layers, strconv.Itoa(i))) == nil {
			done = append(done, path)
		}
	}
	return done, nil
}

// hold returns a path that leads to a folder whatever is later mounted on it.
func hold(folder string) (string, error) {
	fd, err := unix.Open(folder, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	return "/proc/self/fd/" + strconv.Itoa(fd), err
}

// overlay shows lower at target, and keeps the changes in the new folder layer.
func overlay(target, lower, layer string) error {
	var stat unix.Stat_t
	upper, work := layer+"/upper", layer+"/work"
	err := errors.Join(unix.Stat(lower, &stat), os.MkdirAll(upper, 0o700), os.Mkdir(work, 0o700))
	if err != nil {
		return err
	}
	// The overlay's top takes its owner and mode from upper. Only root can give it away.
	_ = unix.Chown(upper, int(stat.Uid), int(stat.Gid))
	if err := unix.Chmod(upper, stat.Mode); err != nil {
		return err
	}
	options := fmt.Sprintf("userxattr,lowerdir=%s,upperdir=%s,workdir=%s", lower, upper, work)
	return unix.Mount("overlay", target, "overlay", 0, options)
}
