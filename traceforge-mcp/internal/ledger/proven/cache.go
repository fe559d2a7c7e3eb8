package proven

import (
	"sync"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/recent"
)

// A cache holds so many bytes of nodes, and no node that is larger than this.
const (
	cacheBytes    = 3 << 20
	cacheNodeSize = 8 * nodeSize
)

// Cache keeps the nodes that were read lately, with the values that were decoded from
// them, from one transaction to the next. A node is named by its hash, so it never goes
// out of date. The zero value is ready, and it is safe for concurrent use.
type Cache struct {
	mu    sync.Mutex
	nodes recent.Map[string, *node] // by reference
}

// get returns the node that ref names, or nil. A nil cache has none.
func (c *Cache) get(ref []byte) *node {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	n, _ := c.nodes.Get(string(ref))
	return n
}

func (c *Cache) put(ref []byte, n *node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.nodes.Put(string(ref), n, n.size(), cacheBytes)
}
