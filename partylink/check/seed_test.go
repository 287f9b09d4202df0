package check_test

import _ "github.com/partylinkd/partylinkd/internal/test/seeded"
