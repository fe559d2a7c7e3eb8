package main

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"agent-evidence.example/mcp.git/verify"
	"agent-evidence.example/mcp.git/verify/timestamp"
)

// A request holds the command's arguments.
type request struct {
	bundle, key, checkpoint     string
	witnessKeys, timestampRoots []string
}

// A hintError is a failure to check, with what to do about it.
type hintError struct {
	error
	hint string
}

func (r request) check() (*verify.Summary, error) {
	key, err := readKey(r.key)
	if err != nil {
		if _, bundleErr := readKey(r.bundle); bundleErr == nil {
			return nil, &hintError{err, "the arguments are swapped: the bundle comes first, and the key after --pubkey"}
		}
		return nil, &hintError{err, "get the public key from the signer; --help says where"}
	}
	if keyText.MatchString(r.bundle) {
		return nil, errors.New("the first argument is a key, and must be the bundle's file")
	}
	required, err := r.required(key)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(r.bundle); err == nil && info.IsDir() {
		summary, err := verify.Folder(os.DirFS(r.bundle), key, required)
		if err != nil {
			return nil, fmt.Errorf("folder %s: %w", r.bundle, err)
		}
		return summary, nil
	}
	return readFile("bundle", r.bundle, func(f io.Reader) (*verify.Summary, error) { return verify.BundleWith(f, key, required) })
}

// required reads what the flags ask the bundle to prove.
func (r request) required(key ed25519.PublicKey) (required verify.Required, err error) {
	if r.checkpoint != "" {
		saved, err := readFile("checkpoint", r.checkpoint, func(f io.Reader) (verify.Checkpoint, error) { return verify.ReadCheckpoint(f, key) })
		if err != nil {
			// A hintError hides the cause's verdict, which is not about the bundle.
			return required, &hintError{err, "the bundle was not checked: the checkpoint must be as it was saved, and signed by the given key"}
		}
		required.Saved = &saved
	}
	for _, arg := range r.witnessKeys {
		witness, err := readWitness(arg)
		if err != nil {
			return required, &hintError{err, "get the witness's verifier key from its operator, never from the bundle's signer"}
		}
		required.Attesters = append(required.Attesters, witness)
	}
	for _, name := range r.timestampRoots {
		authority, err := readFile("timestamp root", name, timestamp.ReadAuthority)
		if err != nil {
			return required, &hintError{err, "get the root certificate from the timestamp authority, never from the bundle's signer"}
		}
		required.Attesters = append(required.Attesters, authority)
	}
	return required, nil
}

// readWitness reads a key from the file that arg names, or from arg itself.
func readWitness(arg string) (verify.Witness, error) {
	if _, err := os.Stat(arg); err == nil {
		return readFile("witness key", arg, verify.ReadWitness)
	}
	witness, err := verify.ReadWitness(strings.NewReader(arg))
	if err != nil {
		return witness, fmt.Errorf("--witness-key names no file, and is %w", err)
	}
	return witness, nil
}

// keyText matches an argument that is meant as a key and not as a file's name.
// It may be a private one, so no message repeats it.
var keyText = regexp.MustCompile(`^\s*(0x)?[[:xdigit:]]{32,}\s*$|-----BEGIN|^PRIVATE\+KEY`)

func readKey(arg string) (ed25519.PublicKey, error) {
	if !keyText.MatchString(arg) {
		return readFile("key", arg, verify.ReadPublicKey)
	}
	key, err := verify.ReadPublicKey(strings.NewReader(arg))
	if err != nil {
		return nil, fmt.Errorf("--pubkey: %w", err)
	}
	return key, nil
}

// readFile applies read to a file, and names the file once in any error.
func readFile[T any](role, name string, read func(io.Reader) (T, error)) (value T, err error) {
	f, err := os.Open(name)
	if err == nil {
		defer f.Close()
		value, err = read(f)
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		err = fmt.Errorf("%s %s: %w", role, name, err)
	}
	return value, err
}
