package ledger_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

func assertNoVerdict(t *testing.T, err error) {
	t.Helper()
	require.Error(t, err)
	assert.NotErrorAs(t, err, new(*ledger.TamperError))
}

func TestFrozenLockHolderGivesBusy(t *testing.T) {
	st := storetest.New(t)
	fill(t, st, "a")
	holder := flock.New(storetest.Path(st) + ".lock")
	require.NoError(t, holder.Lock())

	st.SetLockTimeout(time.Millisecond)
	_, err := st.Append(call("a", "x", "{}"))
	assert.ErrorIs(t, err, ledger.ErrBusy)

	require.NoError(t, holder.Unlock())
	st.SetLockTimeout(ledger.LockTimeout)
	assert.EqualValues(t, 5, storetest.Append(t, st, call("a", "x", "{}"))[0].Event.Seq)
}

func TestLinkedDatabaseIsLockedAndReplacedWhereItLies(t *testing.T) {
	st := storetest.New(t)
	fill(t, st, "a")
	elsewhere := filepath.Join(t.TempDir(), "moved.db")
	require.NoError(t, os.Rename(storetest.Path(st), elsewhere))
	require.NoError(t, os.Symlink(elsewhere, storetest.Path(st)))

	require.NoError(t, catalog.New(st.Dir()).Erase(t.Context(), "a", "asked", nil))
	assert.FileExists(t, elsewhere+".lock")
	assert.NotContains(t, string(readFile(t, elsewhere)), "customer-a")
	assert.EqualValues(t, 5, head(t, st, "a").ErasureSeq)
}

func TestCutOffFileIsAnErrorAndStaysAsItIs(t *testing.T) {
	for _, size := range []int64{0, 100, 4096, 8192, 16384} {
		st := catalog.New(t.TempDir())
		fill(t, st, "a", "b", "c")
		require.NoError(t, os.Truncate(storetest.Path(st), size))

		_, err := st.Append(start("d", "agent", ""))
		assert.ErrorContains(t, err, "is damaged", "%d bytes", size)
		_, err = st.Audit(t.Context(), ledger.AuditOptions{})
		assertNoVerdict(t, err)
		assert.ErrorContains(t, err, "is damaged", "%d bytes, the second time", size)
		assert.Len(t, readFile(t, storetest.Path(st)), int(size))
	}
}

func TestOverwrittenPageNeverCrashesOrPassesForSound(t *testing.T) {
	original := catalog.New(t.TempDir())
	fill(t, original, "a", "b", "c", "d", "e", "f")
	require.NoError(t, original.Rebuild(t.Context(), nil))
	file, want := readFile(t, storetest.Path(original)), storetest.Records(t, original, "c")
	random := rand.NewChaCha8([32]byte{})

	caught := 0
	for page := 2; page < len(file)/os.Getpagesize(); page++ {
		st := copyOf(t, original)
		damaged := append([]byte{}, file...)
		_, _ = random.Read(damaged[page*os.Getpagesize():][:os.Getpagesize()])
		require.NoError(t, os.WriteFile(storetest.Path(st), damaged, 0o600))

		if _, err := st.Audit(t.Context(), ledger.AuditOptions{}); err != nil {
			caught++
		} else {
			assert.Equal(t, want, storetest.Records(t, st, "c"), "page %d was free", page)
		}
		_, _ = st.Append(call("c", "x", "{}")) // may fail, but must return
	}
	assert.Positive(t, caught)
}

func setMeta(t *testing.T, st *catalog.Store, key, value string) {
	t.Helper()
	storetest.Edit(t, st, func(tx *bbolt.Tx) error { return tx.Bucket([]byte("meta")).Put([]byte(key), []byte(value)) })
}

func TestNewerStoreIsRefused(t *testing.T) {
	st := catalog.New(t.TempDir())
	fill(t, st, "a")
	setMeta(t, st, "format", "99")

	_, writeErr := st.Append(call("a", "x", "{}"))
	_, auditErr := st.Audit(t.Context(), ledger.AuditOptions{})
	for _, err := range []error{writeErr, auditErr, st.Rebuild(t.Context(), nil)} {
		assertNoVerdict(t, err)
		assert.Contains(t, hint.Of(err), "upgrade")
	}
}

func TestMissingKeyIsNeverReplaced(t *testing.T) {
	st := storetest.New(t)
	fill(t, st, "a")
	keyFile := filepath.Join(st.Dir(), "signing-key.pem")
	require.NoError(t, os.Remove(keyFile))

	_, err := st.Append(call("a", "x", "{}"))
	assert.ErrorIs(t, err, os.ErrNotExist)
	assert.ErrorIs(t, st.CheckKey(), os.ErrNotExist)
	assert.NoFileExists(t, keyFile)
	assert.Empty(t, storetest.Records(t, st, "a")[3].Faults, "the public key still checks reads")
}

func TestAnotherKeyIsNoProofOfTampering(t *testing.T) {
	st, other := storetest.New(t), storetest.New(t)
	fill(t, st, "a")
	fill(t, other, "a")

	_, err := st.Audit(t.Context(), ledger.AuditOptions{Key: publicKey(t, other)})
	assertNoVerdict(t, err)
}

func TestRunningStoreFollowsARenamedFolder(t *testing.T) {
	st := catalog.New(filepath.Join(t.TempDir(), "home"))
	fill(t, st, "a")
	oldKey := publicKey(t, st)
	require.NoError(t, os.Rename(st.Dir(), st.Dir()+".kept"))

	fill(t, st, "b")
	assert.NotEqual(t, oldKey, publicKey(t, st))
	_, err := st.Summary("a")
	assert.ErrorIs(t, err, ledger.ErrNotFound)
}
