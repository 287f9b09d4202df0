package decode

import _ "github.com/partylinkd/partylinkd/internal/test/seeded"
