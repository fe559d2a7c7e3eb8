package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAComparisonsCommandHoldsNoTokenOfTheEnvironment(t *testing.T) {
	const token = "of-no-shape-that-is-known"
	t.Setenv("SHOP_TOKEN", token)
	t.Setenv("SHOP_NAME", "the-corner-shop-in-town")
	player, err := new(playerFlags).player(t.TempDir())
	require.NoError(t, err)

	assert.Equal(t, []string{"agent", "[REDACTED:credential]", "the-corner-shop-in-town"},
		withoutSecrets(player, []string{"agent", token, "the-corner-shop-in-town"}))
}
