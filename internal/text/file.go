package text

import (
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/partylinkd/partylinkd/wire/diag"
)

// MaxFileSize is the largest file that ReadFile accepts.
const MaxFileSize = 1 << 20

// FileTooLarge is the diagnostic of a file above [MaxFileSize]. Its subject is the path.
const FileTooLarge diag.Kind = "file_too_large"

// ReadFile returns a file's text as UTF-8, without the byte-order mark that
// Notepad and PowerShell put before UTF-8 or UTF-16.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, MaxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > MaxFileSize {
		return nil, &diag.Diagnostic{Kind: FileTooLarge, Subject: path}
	}
	return text, nil
}
