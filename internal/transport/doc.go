// Package transport moves frames between cabs: a [Session] is a TCP connection
// with heartbeats, and a [Socket] is a UDP port. Every service uses these two.
package transport
