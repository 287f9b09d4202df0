// Package arpprobe asks a LAN which host has an address. It needs Linux and CAP_NET_RAW.
package arpprobe
