package file_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/file"
)

var pageSize = os.Getpagesize()

// database is a file with one bucket.
type database struct {
	*file.File
	t    *testing.T
	path string
}

var bucket = []byte("b")

func newDatabase(t *testing.T) database {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	path := filepath.Join(dir, "test.db")
	require.NoError(t, file.Create(path, func(tx *bbolt.Tx) error { _, err := tx.CreateBucket(bucket); return err }))
	return database{file.New(path, time.Second), t, path}
}

// reopened is the same file, as the next process sees it.
func (d database) reopened() database { return database{file.New(d.path, time.Second), d.t, d.path} }

// put stores under key the key itself, so many times over.
func (d database) put(key string, times int) error {
	return d.Locked(true, func(tx *bbolt.Tx) error {
		return tx.Bucket(bucket).Put([]byte(key[:3]), bytes.Repeat([]byte(key), times))
	})
}

func (d database) delete(key string) error {
	return d.Locked(true, func(tx *bbolt.Tx) error { return tx.Bucket(bucket).Delete([]byte(key[:3])) })
}

func (d database) bytes() []byte {
	data, err := os.ReadFile(d.path)
	require.NoError(d.t, err)
	return data
}

func (d database) holds(text string) bool { return bytes.Contains(d.bytes(), []byte(text)) }

func (d database) overwrite(offset int, with []byte) {
	data := d.bytes()
	copy(data[offset:], with)
	require.NoError(d.t, os.WriteFile(d.path, data, 0o600))
}

func (d database) check() error {
	return d.Locked(true, func(tx *bbolt.Tx) (err error) {
		for fault := range tx.Check() {
			err = errors.Join(err, fault)
		}
		return err
	})
}

func TestMissingFileIsNoDamage(t *testing.T) {
	_, err := file.New(filepath.Join(t.TempDir(), "none.db"), time.Second).Locate()
	assert.ErrorIs(t, err, file.ErrNone)
}

func TestDamagedHeaderIsNamedAndNotWrittenOver(t *testing.T) {
	for page := range 2 {
		for want, damage := range map[string]func(database){
			"has been overwritten": func(d database) { d.overwrite(page*pageSize, make([]byte, pageSize)) },
			"fails its checksum":   func(d database) { d.overwrite(page*pageSize+64, []byte{0xff}) },
		} {
			d := newDatabase(t)
			require.NoError(t, d.put("first", 1))
			damage(d)
			before := d.bytes()
			for _, err := range []error{d.put("second", 1), d.Locked(false, func(*bbolt.Tx) error { return nil })} {
				assert.ErrorIs(t, err, file.ErrHeader)
				assert.ErrorContains(t, err, want)
			}
			assert.True(t, bytes.Equal(before, d.bytes()))
		}
	}
}

func TestTruncatedFileSaysSo(t *testing.T) {
	for _, size := range []int{100, pageSize, 2 * pageSize, 5*pageSize + 1} {
		d := newDatabase(t)
		require.NoError(t, d.put("first", 10_000))
		require.NoError(t, os.Truncate(d.path, int64(size)))
		err := d.put("second", 1)
		assert.ErrorIs(t, err, file.ErrDamaged)
		assert.ErrorContains(t, err, fmt.Sprintf("truncated, to %d of", size))
	}
}

func TestSalvageFindsTheCommitOfALostHeader(t *testing.T) {
	// With many small buckets, a commit's root is a branch.
	for _, buckets := range []int{0, 20} {
		for page := range 2 {
			d := newDatabase(t)
			require.NoError(t, d.Locked(true, func(tx *bbolt.Tx) error {
				for i := range buckets {
					b, err := tx.CreateBucket(fmt.Append(nil, "a", i))
					require.NoError(t, errors.Join(err, b.Put([]byte("k"), make([]byte, 800))))
				}
				return nil
			}))
			require.NoError(t, d.put("last", 1))
			d.overwrite(page*pageSize, make([]byte, pageSize))

			copied, found := filepath.Join(t.TempDir(), "copy"), false
			remains, err := file.Salvage(d.path, copied)
			require.NoError(t, err)
			for _, commit := range append(remains.Others, remains.Surviving) {
				require.NoError(t, remains.Choose(commit))
				_ = file.Transact(copied, bbolt.Options{ReadOnly: true}, func(tx *bbolt.Tx) error {
					found = found || tx.Bucket(bucket).Get([]byte("las")) != nil && (buckets == 0 || tx.Bucket([]byte("a0")) != nil)
					return nil
				})
			}
			assert.True(t, found, "%d buckets, header %d", buckets, page)
		}
	}
}

func TestEraseOverwritesEveryCopy(t *testing.T) {
	for _, times := range []int{1, 300, 400_000} { // inside a page, a page, and more than is overwritten at once
		d := newDatabase(t)
		require.NoError(t, d.put("private", times))
		for i := range 20 { // each commit leaves another copy of its neighbours behind
			require.NoError(t, d.put(fmt.Sprintf("q%02d-kept", i), 50))
		}
		require.NoError(t, d.Erase(func() error { return d.delete("private") }))
		assert.False(t, d.holds("private"), times)
		assert.True(t, d.holds("q07-kept"))
		assert.NoError(t, d.check())
	}
}

func TestEraseReachesWhatAKilledCommitLeftPastTheEnd(t *testing.T) {
	d := newDatabase(t)
	require.NoError(t, os.WriteFile(d.path, append(append(d.bytes(), make([]byte, 100*pageSize)...), "private"...), 0o600))
	require.NoError(t, d.Erase(func() error { return nil }))
	assert.False(t, d.holds("private"))
}

func TestNextProcessFinishesAKilledErasure(t *testing.T) {
	d := newDatabase(t)
	require.NoError(t, d.put("private", 5000))
	require.NoError(t, d.delete("private"))
	require.NoError(t, os.WriteFile(d.path+".erasing", nil, 0o600))
	require.True(t, d.holds("private"))

	_, err := d.reopened().Locate()
	require.NoError(t, err)
	assert.False(t, d.holds("private"))
	assert.NoFileExists(t, d.path+".erasing")
}

func TestFreedSpaceIsUsedAgain(t *testing.T) {
	d := newDatabase(t)
	require.NoError(t, d.put("private", 100_000))
	require.NoError(t, d.Erase(func() error { return d.delete("private") }))
	size, free, err := d.Space()
	require.NoError(t, err)
	assert.Greater(t, free, int64(690_000))

	require.NoError(t, d.put("another", 90_000))
	after, _, err := d.Space()
	require.NoError(t, err)
	assert.Equal(t, size, after)
}

func TestTemporaryFileIsRemovedOnlyOnceItsMakerIsGone(t *testing.T) {
	d, elsewhere := newDatabase(t), t.TempDir()
	temp, remove, err := d.Temp(elsewhere)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(temp, []byte("private"), 0o600))
	require.NoError(t, d.reopened().Erase(func() error { return nil }))
	require.FileExists(t, temp)

	// A copy of the folder has the note, and nobody who holds its lock.
	copied := t.TempDir()
	require.NoError(t, os.CopyFS(copied, os.DirFS(filepath.Dir(d.path))))
	_, err = file.New(filepath.Join(copied, "test.db"), time.Second).Locate()
	require.NoError(t, err)
	assert.NoFileExists(t, temp)

	remove()
	notes, err := os.ReadDir(d.path + ".unfinished")
	require.NoError(t, err)
	assert.Empty(t, notes)
}

func TestOnlyAnErasureRemovesAKeptCopy(t *testing.T) {
	d := newDatabase(t)
	for _, suffix := range []string{file.CopySuffix, file.KeptCopySuffix} {
		require.NoError(t, os.WriteFile(d.path+suffix, []byte("private"), 0o600))
	}
	require.NoError(t, d.reopened().check())
	assert.NoFileExists(t, d.path+file.CopySuffix)
	assert.FileExists(t, d.path+file.KeptCopySuffix)

	require.NoError(t, d.Erase(func() error { return nil }))
	assert.NoFileExists(t, d.path+file.KeptCopySuffix)
}

func TestOurOwnPanicIsNotCalledDamage(t *testing.T) {
	d := newDatabase(t)
	for name, bug := range map[string]func(){
		"in our code":             func() { panic("oops") },
		"in the standard library": func() { _ = bytes.Repeat(bucket, -1) },
	} {
		err := d.Locked(true, func(tx *bbolt.Tx) error {
			require.NoError(t, tx.Bucket(bucket).Put([]byte("key"), []byte("half done")))
			bug()
			return nil
		})
		assert.ErrorIs(t, err, file.ErrBug, name)
		assert.NotErrorIs(t, err, file.ErrDamaged, name)
		assert.ErrorContains(t, err, "file_test.go", name)
	}
	require.NoError(t, d.put("next", 1))
	assert.False(t, d.holds("half done"))
}
