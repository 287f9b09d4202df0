// Package worldlink is a client of WorldLink servers, such as `partylinkd hub`,
// worldlinkd and NyanLink. WorldLink is a game mod that sends recruits to an HTTP
// lobby and party sessions through a TCP relay.
//
// A [Client] is a lan.Network, so a virtual cab or any single role plays on a
// server as it does on a LAN.
package worldlink

// The ports on which WorldLink servers usually listen.
const (
	LobbyPort = 20100
	RelayPort = 20101
)
