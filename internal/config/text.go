package config

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Digest identifies a file's content.
type Digest [sha256.Size]byte

// DigestFile returns the digest of what path holds now, through any symlink.
func DigestFile(path string) (Digest, error) {
	raw, err := readLimited(path, EnvClusterConfig)
	return sha256.Sum256(raw), err
}

// readLimited unwraps each fs.PathError, so as not to show a path that it cannot open.
// That may be the secret itself, which belongs in contentVariable.
func readLimited(path, contentVariable string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot open the file: %w; "+
			"this variable takes a path, and the content itself goes in %s", errors.Unwrap(err), contentVariable)
	}
	defer f.Close()
	raw, err := io.ReadAll(io.LimitReader(f, maxConfigBytes+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot read %s: %w", path, errors.Unwrap(err))
	case len(raw) > maxConfigBytes:
		return nil, fmt.Errorf("%s %w", path, errTooLarge)
	}
	return raw, nil
}

func toUTF8(raw []byte) ([]byte, error) {
	text, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), raw)
	if err != nil {
		return nil, fmt.Errorf("%s: the text is not UTF-8; save it as UTF-8", placeAfter(text))
	}
	return text, nil
}

func placeAfter(text []byte) string {
	return fmt.Sprintf("line %d, column %d",
		bytes.Count(text, []byte("\n"))+1, len(text)-bytes.LastIndexByte(text, '\n'))
}

func fromBase64(text string) ([]byte, error) {
	raw, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
	if err != nil {
		return nil, fmt.Errorf("%w; encode the value with base64", err)
	}
	if len(raw) > maxConfigBytes {
		return nil, fmt.Errorf("the value %w", errTooLarge)
	}
	return raw, nil
}
