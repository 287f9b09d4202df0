package music_test

import (
	"fmt"
	"os"

	"github.com/partylinkd/partylinkd/partylink/music"
)

func ExampleCatalog() {
	songs := music.Catalog{834: "Night Drive", 11692: "=1+1"}
	fmt.Println(songs.Label(834), songs.Has(8))
	if err := songs.WriteCSV(os.Stdout); err != nil {
		fmt.Println(err)
	}
	// Output:
	// 834 (Night Drive) false
	// id,title
	// 834,Night Drive
	// 11692,'=1+1
}
