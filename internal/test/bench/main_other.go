//go:build !linux

package main

import "log"

func main() { log.Fatal("the comparison needs Linux, for its network namespaces") }
