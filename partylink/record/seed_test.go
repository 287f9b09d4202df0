package record_test

import _ "github.com/partylinkd/partylinkd/internal/test/seeded"
