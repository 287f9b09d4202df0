package history_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/partylinkd/partylinkd/partylink/history"
	"github.com/partylinkd/partylinkd/partylink/record"
)

// Append two parties to a history, and read them back.
func Example() {
	directory, err := os.MkdirTemp("", "history")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(directory)
	path := filepath.Join(directory, "history.jsonl")

	cause := record.Cause{Code: record.NoHeartbeat, Role: record.Guest, Player: "BOB", Site: "west"}
	err = history.Append(path,
		record.Party{Music: 834, Outcome: record.Finished, Final: true},
		record.Party{Music: 11692, Outcome: record.Broken, Cause: cause})
	if err != nil {
		log.Fatal(err)
	}

	file, err := os.Open(path)
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	for party, err := range history.Read(file) {
		switch {
		case err != nil:
			log.Print(err) // a damaged line does not affect the others
		case party.Outcome == record.Finished:
			fmt.Println(party.Music, party.Outcome)
		default:
			fmt.Println(party.Music, party.Outcome, party.Cause.Code, party.Cause.Player, party.Cause.Site)
		}
	}
	// Output:
	// 834 finished
	// 11692 broken no_heartbeat BOB west
}
