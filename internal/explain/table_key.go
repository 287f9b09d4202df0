package explain

import "github.com/partylinkd/partylinkd/wire/keyfile"

// keySection words the diagnostics about key files.
var keySection = section{
	keyfile.InvisibleCharacter: {
		"Key file {{.err}}.",
		"Type it again, in single quotes if it has a backslash, or give key and iv instead.",
	},
}
