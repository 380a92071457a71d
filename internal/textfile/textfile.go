// Package textfile reads files that people saved by hand, on any system. It imports no other package
// of Offstride.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns a file of at most limit bytes as Clean makes it. An error does not repeat the path.
func Read(path string, limit int) ([]byte, error) {
	text, err := readRaw(path, limit)
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, inner.Err
	}
	if err != nil {
		return nil, err
	}
	return Clean(text), nil
}

func readRaw(path string, limit int) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, int64(limit)+1))
	if err == nil && len(text) > limit {
		err = fmt.Errorf("the file is over the limit of %d bytes", limit)
	}
	return text, err
}

// Clean returns text as UTF-8 with \n line ends and no byte-order mark. It takes UTF-16 with a
// byte-order mark, and reads anything else that is not UTF-8 as Windows-1252.
func Clean(text []byte) []byte {
	var fallback transform.Transformer = transform.Nop
	if !utf8.Valid(text) {
		fallback = charmap.Windows1252.NewDecoder()
	}
	if decoded, _, err := transform.Bytes(unicode.BOMOverride(fallback), text); err == nil {
		text = decoded
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	return bytes.TrimSuffix(text, []byte("\x1a")) // The end-of-file mark of DOS.
}
