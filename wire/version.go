package wire

import (
	"fmt"
	"strconv"
	"strings"
)

// A Version is a ROM or data version: major*1000000 + minor*1000 + release.
type Version uint32

// ParseVersion reads a version as a file names it (1.55.03) or as a cabinet's
// screen shows it, with the release as a letter (1.55-C) or left out (1.55).
func ParseVersion(text string) (Version, error) {
	dotted := strings.ToUpper(strings.TrimSpace(text))
	if number, letter, ok := strings.Cut(dotted, "-"); ok && len(letter) == 1 && letter >= "A" && letter <= "Z" {
		dotted = fmt.Sprintf("%s.%d", number, letter[0]-'A'+1)
	}
	parts := strings.Split(dotted, ".")
	if len(parts) == 2 {
		parts = append(parts, "0")
	}
	var version Version
	for _, part := range parts {
		n, err := strconv.ParseUint(part, 10, 16)
		if err != nil || n > 999 || len(parts) != 3 {
			return 0, fmt.Errorf("%q is not a version, expected a form such as 1.55.03 or 1.55-C", text)
		}
		version = version*1000 + Version(n)
	}
	return version, nil
}

func (v Version) String() string {
	return fmt.Sprintf("%d.%02d.%02d", v/1_000_000, v/1000%1000, v%1000)
}

// MarshalText implements [encoding.TextMarshaler].
func (v Version) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler] with [ParseVersion].
func (v *Version) UnmarshalText(text []byte) (err error) {
	*v, err = ParseVersion(string(text))
	return err
}

// Versions is the pair that every frame carries. A cabinet silently drops
// frames whose pair differs from its own, except on [DeliveryPort].
type Versions struct {
	ROM  Version `json:"rom"`
	Data Version `json:"data"`
}

func (v Versions) String() string { return fmt.Sprintf("ROM %v, data %v", v.ROM, v.Data) }
