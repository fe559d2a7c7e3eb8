package gateway

import (
	"bytes"
	"crypto/x509"
	_ "embed"
	"encoding/pem"
	"os"
	"path/filepath"
	"slices"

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

// rootsAt returns the certificates in a file, or in the files of a folder. What cannot
// be read gives none, as it did for the program.
func rootsAt(path string) []byte {
	roots, err := os.ReadFile(path)
	if err != nil {
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			more, _ := os.ReadFile(filepath.Join(path, entry.Name()))
			roots = append(append(roots, more...), '\n')
		}
	}
	return roots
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
	// A client reads the first of its variables that is set: boto3 its own, then those of requests.
	order := []string{awsRoots, requestRoots, curlRoots}
	written := map[string]string{} // our file for each of the user's
	for _, variable := range rootVariables {
		source := getenv(variable)
		for at := slices.Index(order, variable); source == "" && at >= 0 && at < len(order); at++ {
			source = getenv(order[at])
		}
		var before []byte
		path, found := written[source]
		switch {
		case variable == nodeRoots:
			before, found = rootsAt(source), false
		case found:
		case source != "":
			before = rootsAt(source)
		default:
			before = slices.Concat(systemRoots(), []byte("\n"), rootsAt(getenv(openSSLRoots)))
		}
		if !found {
			path = filepath.Join(dir, variable+".pem")
			if err := os.WriteFile(path, slices.Concat(before, []byte("\n"), own), 0o644); err != nil {
				return nil, err
			}
			written[source] = path
		}
		env = append(env, variable+"="+path)
	}
	env = append(env, "PYTHONPATH="+text.Join(string(os.PathListSeparator), dir, getenv("PYTHONPATH")))
	return env, os.WriteFile(filepath.Join(dir, "sitecustomize.py"), pythonStartup, 0o644)
}
