package modeldiff

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/ask"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
)

const (
	// keptFolder is the folder of the store that holds unfinished comparisons' answers.
	keptFolder = "answers"
	// keyName names the event of a run that holds the key to those about it.
	keyName = "comparison key"
	// keptFor is how long a model is taken to stay the same.
	keptFor = 7 * 24 * time.Hour
)

// kept holds the answers about one run and one change, each in a file from the moment
// that it arrives. They are encrypted with a key that lies in the run, so erasing the run
// leaves none of them readable. A nil kept holds nothing.
type kept struct {
	dir    string
	key    string
	cipher cipher.AEAD
}

// openKept returns the answers that unfinished comparisons of a change have left about r.
func openKept(st *catalog.Store, r *replay.Recording, change comparison.Change) (*kept, error) {
	key, err := keyOf(st, r)
	if err != nil {
		return nil, err
	}
	k := &kept{key: key}
	described, _ := json.Marshal(change, rawjson.Lenient) // of strings
	k.dir = filepath.Join(st.Dir(), keptFolder, k.name(string(described)))
	secret := sha256.Sum256([]byte(key))
	block, err := aes.NewCipher(secret[:])
	if err != nil {
		return nil, err
	}
	k.cipher, err = cipher.NewGCMWithRandomNonce(block)
	return k, err
}

// keyOf returns a run's key, which it makes if the run has none.
func keyOf(st *catalog.Store, r *replay.Recording) (string, error) {
	for key, err := range comparison.Stored[string](st, r.ID, keyName) {
		return key, err
	}
	s, err := st.Summary(r.ID)
	if err != nil {
		return "", err
	}
	key := rand.Text()
	d, err := comparison.Draft(s.Traces[0].ID, keyName, key)
	if err != nil {
		return "", err
	}
	_, err = st.Append(d)
	return key, err
}

// name returns a file name that tells nothing of what it stands for.
func (k *kept) name(of string) string {
	sum := sha256.Sum256([]byte(k.key + of))
	return fmt.Sprintf("%x", sum[:16])
}

// get returns the answer that was kept for a request. A file that was cut short holds none.
func (k *kept) get(request string) (a ask.Answer, found bool) {
	if k == nil {
		return a, false
	}
	name := k.name(request)
	sealed, err := os.ReadFile(filepath.Join(k.dir, name))
	if err != nil {
		return a, false
	}
	plain, err := k.cipher.Open(nil, nil, sealed, []byte(name))
	if err != nil {
		return a, false
	}
	var f keptFile
	found = json.Unmarshal(plain, &f, rawjson.Lenient) == nil && time.Since(f.At) < keptFor
	return f.Answer, found
}

type keptFile struct {
	At     time.Time  `json:"at"`
	Answer ask.Answer `json:"answer"`
}

func (k *kept) put(request string, a ask.Answer) error {
	if k == nil {
		return nil
	}
	plain, err := json.Marshal(keptFile{time.Now(), a}, rawjson.Lenient)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(k.dir, 0o700); err != nil {
		return err
	}
	name := k.name(request)
	return os.WriteFile(filepath.Join(k.dir, name), k.cipher.Seal(nil, nil, plain, []byte(name)), 0o600)
}

// drop deletes the answers, so that the next comparison asks the model as it is by then.
func (k *kept) drop() error {
	if k == nil {
		return nil
	}
	return os.RemoveAll(k.dir)
}

// dropExpired deletes the answers that are too old to be used.
func dropExpired(st *catalog.Store) (failure error) {
	dir := filepath.Join(st.Dir(), keptFolder)
	entries, _ := os.ReadDir(dir) // there may be none
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > keptFor {
			failure = errors.Join(failure, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return failure
}
