package text_test

import (
	"testing"

	"github.com/partylinkd/partylinkd/internal/text"
)

func TestWidth(t *testing.T) {
	for words, want := range map[string]int{"": 0, "Ab": 2, "Ａま": 4, "ｱ": 1, "ト\u3099": 2, "e\u0301": 1} {
		if got := text.Width(words); got != want {
			t.Errorf("%q takes %d columns; want %d", words, got, want)
		}
	}
}
