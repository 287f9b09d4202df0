package tunnel

import _ "github.com/partylinkd/partylinkd/internal/test/seeded"
