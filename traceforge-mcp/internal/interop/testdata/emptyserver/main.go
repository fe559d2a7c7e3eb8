// Emptyserver is an mcp-go server with no tools: the baseline for start-up time.
package main

import (
	"log"

	"github.com/mark3labs/mcp-go/server"
)

func main() {
	if err := server.ServeStdio(server.NewMCPServer("empty", "0")); err != nil {
		log.Fatal(err)
	}
}
