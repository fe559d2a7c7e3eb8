package verify_test

import (
	"crypto/ecdh"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/verify"
	"agent-evidence.example/mcp.git/verify/internal/sample"
)

func toPEM(t *testing.T, blockType string, marshal func(any) ([]byte, error), key any) string {
	der, err := marshal(key)
	require.NoError(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: der}))
}

func TestReadPublicKey(t *testing.T) {
	digits := hex.EncodeToString(sample.PublicKey) + "\n"
	for _, clean := range []string{digits, strings.ToUpper(digits), toPEM(t, "PUBLIC KEY", x509.MarshalPKIXPublicKey, sample.PublicKey)} {
		for form, text := range asSaved(t, clean) {
			key, err := verify.ReadPublicKey(strings.NewReader(text))
			require.NoError(t, err, form)
			assert.Equal(t, sample.PublicKey, key, form)
		}
	}
}

func TestReadPublicKeyNamesWhatItGot(t *testing.T) {
	x25519, err := ecdh.X25519().NewPublicKey(sample.PublicKey)
	require.NoError(t, err)
	public := toPEM(t, "PUBLIC KEY", x509.MarshalPKIXPublicKey, sample.PublicKey)
	for _, c := range [][2]string{
		{" \n", "empty"},
		{toPEM(t, "PRIVATE KEY", x509.MarshalPKCS8PrivateKey, sample.Key), "it is a private key"},
		{hex.EncodeToString(sample.Key), "it is a private key"},
		{numbered(200).Bundle(), "perhaps a bundle"},
		{"secret-password", "neither 64 hex digits nor PEM"},
		{strings.Repeat("a", 63), "63 hex digits"},
		{strings.Repeat("a", 70<<10), "limit of 64 KiB"},
		{"a\x00b\x00", "UTF-16 with no byte order mark"},
		{public[:60], "no whole PEM block"},
		{public + public, "several"},
		{toPEM(t, "PUBLIC KEY", x509.MarshalPKIXPublicKey, x25519), "not an Ed25519"},
	} {
		_, err := verify.ReadPublicKey(strings.NewReader(c[0]))
		require.ErrorContains(t, err, c[1])
		assert.NotContains(t, err.Error(), c[0][len(c[0])/2:])
	}
}
