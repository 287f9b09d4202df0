package worldlink

import "github.com/partylinkd/partylinkd/wire/diag"

// The kinds of diagnostic that this package returns or logs.
const (
	// BadLobbyURL is the error of [ParseURL]. It omits the URL, whose path may be a secret.
	BadLobbyURL diag.Kind = "bad_lobby_url"
	// LobbyUnreachable wraps the error of GET /info, if that shows no more specific cause.
	LobbyUnreachable diag.Kind = "lobby_unreachable"
	// NotALobby means that the response to GET /info names no relay, or has status 400 or 404.
	NotALobby diag.Kind = "not_a_lobby"
	// RelayUnreachable wraps the error of dialling the relay that the lobby names.
	RelayUnreachable diag.Kind = "relay_unreachable"
	// Disconnected is logged when an outage begins, and for each new kind of cause in it.
	// It wraps the cause.
	Disconnected diag.Kind = "worldlink_disconnected"
)
