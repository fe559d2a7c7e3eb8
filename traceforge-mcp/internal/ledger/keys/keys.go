// Package keys keeps the signing key of a store, in files beside its database.
package keys

import (
	"cmp"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/x509"
	"encoding/binary"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/atomicfile"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/bom"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/verify"
)

// The files that hold a store's keys.
const (
	PrivateFile = "signing-key.pem"
	PublicFile  = "public-key.txt"
)

// Folder is where a store's keys lie. It is safe for concurrent use.
type Folder struct {
	dir  string
	last atomic.Pointer[Signer]
}

// In returns the keys in dir. It touches no file.
func In(dir string) *Folder { return &Folder{dir: dir} }

// Signer holds the store's secrets.
type Signer struct {
	file    fs.FileInfo // that they were read from
	Private ed25519.PrivateKey
	Public  ed25519.PublicKey
	macKey  []byte // derived from Private, so that the database does not hold it
}

// MAC returns a keyed hash of parts.
func (k *Signer) MAC(parts ...string) []byte {
	h := hmac.New(sha256.New, k.macKey)
	for _, part := range parts {
		h.Write(append(binary.BigEndian.AppendUint64(nil, uint64(len(part))), part...))
	}
	return h.Sum(nil)[:16]
}

// Signer returns the signing key. It looks at the file each time, as the folder may be a new one.
func (k *Folder) Signer() (*Signer, error) {
	path := filepath.Join(k.dir, PrivateFile)
	info, err := os.Stat(path)
	known := k.last.Load()
	if err == nil && known != nil && os.SameFile(info, known.file) && info.ModTime().Equal(known.file.ModTime()) {
		return known, nil
	}
	file, readErr := os.ReadFile(path)
	if err := cmp.Or(readErr, err); err != nil {
		return nil, hint.With(fmt.Errorf("read the signing key: %w", err),
			"put the key back; if it is lost, rename the store's folder (it can still be read and audited), "+
				"and the next write starts a new store")
	}
	key, err := parseSigner(file)
	if err != nil {
		return nil, fmt.Errorf("read the signing key: %s: %w", path, err)
	}
	key.file = info
	k.last.Store(key)
	return key, nil
}

func parseSigner(file []byte) (*Signer, error) {
	text, err := bom.Decode(file)
	if err != nil {
		return nil, err
	}
	var parsed any
	if block, _ := pem.Decode(text); block != nil {
		parsed, _ = x509.ParsePKCS8PrivateKey(block.Bytes)
	}
	private, ok := parsed.(ed25519.PrivateKey)
	if !ok {
		return nil, errors.New("not an Ed25519 private key in PKCS #8 PEM form")
	}
	macKey, err := hkdf.Key(sha256.New, private.Seed(), nil, "traceforge event keys", sha256.Size)
	return &Signer{Private: private, Public: private.Public().(ed25519.PublicKey), macKey: macKey}, err
}

// Create makes the key of a new store, unless the folder already has one.
func (k *Folder) Create() (*Signer, error) {
	key, err := k.Signer()
	if errors.Is(err, fs.ErrNotExist) {
		if err = writeNewKey(filepath.Join(k.dir, PrivateFile)); err == nil {
			key, err = k.Signer()
		}
	}
	if err != nil {
		return nil, err
	}
	return key, atomicfile.WriteBytes(filepath.Join(k.dir, PublicFile), []byte(hex.EncodeToString(key.Public)+"\n"))
}

func writeNewKey(path string) error {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	der, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		return err
	}
	return atomicfile.WriteBytes(path, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

// Public returns the key that reads are checked with. A copy of the store
// that was handed over without its signing key still has the public one.
func (k *Folder) Public() (ed25519.PublicKey, error) {
	key, keyErr := k.Signer()
	if keyErr == nil {
		return key.Public, nil
	}
	f, err := os.Open(filepath.Join(k.dir, PublicFile))
	if err != nil {
		return nil, keyErr
	}
	defer f.Close()
	public, err := verify.ReadPublicKey(f)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.Name(), err)
	}
	return public, nil
}
