package gateway

import (
	"bytes"
	"crypto/x509"
	_ "embed"
	"encoding/pem"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/x509roots/fallback/bundle"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
)

// Each of these variables names a file of the certificates that some clients trust.
// Node adds its file to its own roots, and the other clients use theirs instead.
const (
	openSSLRoots = "SSL_CERT_FILE"
	curlRoots    = "CURL_CA_BUNDLE"
	requestRoots = "REQUESTS_CA_BUNDLE"
	awsRoots     = "AWS_CA_BUNDLE"
	nodeRoots    = "NODE_EXTRA_CA_CERTS"
)

var rootVariables = []string{openSSLRoots, curlRoots, requestRoots, awsRoots, nodeRoots}

// systemRootFiles are where Debian, Red Hat, SUSE, and Alpine, the BSDs and macOS keep their roots.
var systemRootFiles = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
}

// systemRoots returns the machine's roots as PEM. Where it keeps no such file they are
// Mozilla's, which is what Python's and Node's clients bring with them.
func systemRoots() []byte {
	for _, path := range systemRootFiles {
		if roots, err := os.ReadFile(path); err == nil {
			return roots
		}
	}
	var roots bytes.Buffer
	for root := range bundle.Roots() {
		_ = pem.Encode(&roots, &pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})
	}
	return roots.Bytes()
}

// rootsAt returns the certificates in a file, or in the files of a folder, and no key that
// lies among them. What cannot be read gives none, as it did for the program.
func rootsAt(path string) []byte {
	files := []string{path}
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		files = append(files, filepath.Join(path, entry.Name()))
	}
	var roots bytes.Buffer
	for _, file := range files {
		data, _ := os.ReadFile(file)
		for block, rest := pem.Decode(bytes.TrimPrefix(data, []byte("\ufeff"))); block != nil; block, rest = pem.Decode(rest) {
			if strings.HasSuffix(block.Type, "CERTIFICATE") {
				_ = pem.Encode(&roots, block)
			}
		}
	}
	return roots.Bytes()
}

// programRoots returns all the roots that the program's environment has any client trust.
func programRoots(getenv func(string) string) *x509.CertPool {
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	pool.AppendCertsFromPEM(systemRoots())
	for _, variable := range rootVariables {
		pool.AppendCertsFromPEM(rootsAt(getenv(variable)))
	}
	return pool
}

//go:embed sitecustomize.py
var pythonStartup []byte

// writeTrust fills dir with the files by which a program trusts own beside all that it
// trusted before, and returns the variables that name them.
func writeTrust(dir string, own []byte, getenv func(string) string) (env []string, err error) {
	usual := slices.Concat(systemRoots(), []byte("\n"), rootsAt(getenv(openSSLRoots)))
	// A client takes the first of its variables that is set.
	firstSet := func(variables ...string) []byte {
		for _, variable := range variables {
			if getenv(variable) != "" {
				return rootsAt(getenv(variable))
			}
		}
		return usual
	}
	for variable, before := range map[string][]byte{
		openSSLRoots: usual,
		curlRoots:    firstSet(curlRoots),
		requestRoots: firstSet(requestRoots, curlRoots),
		awsRoots:     firstSet(awsRoots, requestRoots, curlRoots),
		nodeRoots:    rootsAt(getenv(nodeRoots)),
	} {
		path := filepath.Join(dir, variable+".pem")
		if err := os.WriteFile(path, slices.Concat(before, own), 0o644); err != nil {
			return nil, err
		}
		env = append(env, variable+"="+path)
	}
	// The files hold no secret, and the program may go on as another user.
	if err := os.Chmod(dir, 0o755); err != nil {
		return nil, err
	}
	env = append(env, "PYTHONPATH="+text.Join(string(os.PathListSeparator), dir, getenv("PYTHONPATH")))
	return env, os.WriteFile(filepath.Join(dir, "sitecustomize.py"), pythonStartup, 0o644)
}
