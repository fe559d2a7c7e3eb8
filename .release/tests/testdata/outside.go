// Outside is someone else's program that imports verify.
//
//	outside BUNDLE KEY
package main

import (
	"errors"
	"fmt"
	"log"
	"os"

	"agent-evidence.example/mcp.git/verify"
)

func main() {
	key, err := verify.ReadPublicKey(open(os.Args[2]))
	if err != nil {
		log.Fatal(err)
	}
	switch _, err := verify.Bundle(open(os.Args[1]), key); {
	case err == nil:
		fmt.Println("valid")
	case errors.As(err, new(*verify.TamperError)):
		fmt.Println("tampered")
	default:
		log.Fatal(err)
	}
}

func open(name string) *os.File {
	f, err := os.Open(name)
	if err != nil {
		log.Fatal(err)
	}
	return f
}
